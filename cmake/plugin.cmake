# The functions that the installed package offers. docs/targets.md describes them.

# fusecheck_plugin(NAME SOURCE...) builds a library of targets, libNAME.so, as both devices need it:
# with PTX for sm_80 and source lines, and with a CUDA runtime that the emulator can stand in for.
function(fusecheck_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE fusecheck::api)
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--expt-relaxed-constexpr>")
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
  list(FILTER architectures INCLUDE REGEX "^[0-9]+-real$")
  set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES "80-virtual;${architectures}" CUDA_RUNTIME_LIBRARY Shared)
endfunction()

# fusecheck_add_test(NAME SOURCE... [LIBRARIES LIBRARY...] [OPTIONS OPTION...]) builds a plugin, and
# checks its targets in the tests NAME.emulator and NAME.cuda. OPTIONS go to `fusecheck check`.
function(fusecheck_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 given "" NAME "SOURCES;LIBRARIES;OPTIONS")
  if(NOT given_NAME)
    list(POP_FRONT given_UNPARSED_ARGUMENTS given_NAME)
  endif()
  if(NOT given_SOURCES AND NOT given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fusecheck_add_test takes a name and at least one source file")
  endif()
  fusecheck_plugin(${given_NAME} ${given_UNPARSED_ARGUMENTS} ${given_SOURCES})
  target_link_libraries(${given_NAME} PRIVATE ${given_LIBRARIES})
  foreach(device emulator cuda)
    add_test(NAME ${given_NAME}.${device}
             COMMAND fusecheck::fusecheck check $<TARGET_FILE:${given_NAME}> --device ${device} ${given_OPTIONS})
  endforeach()
  set_tests_properties(${given_NAME}.emulator PROPERTIES LABELS emulator)
  set_tests_properties(${given_NAME}.cuda PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "no usable GPU")
endfunction()

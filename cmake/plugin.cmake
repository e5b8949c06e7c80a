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

# fusecheck_add_test(NAME SOURCE... [LIBRARIES LIBRARY...] [OPTIONS OPTION...] [CASES FOLDER])
# builds a plugin, and checks its targets in the tests NAME.emulator and NAME.cuda. OPTIONS go to
# `fusecheck check`. Each case that `fusecheck keep` has put into FOLDER is a test too.
function(fusecheck_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 given "" "NAME;CASES" "SOURCES;LIBRARIES;OPTIONS")
  if(NOT given_NAME)
    list(POP_FRONT given_UNPARSED_ARGUMENTS given_NAME)
  endif()
  if(NOT given_SOURCES AND NOT given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fusecheck_add_test takes a name and at least one source file")
  endif()
  fusecheck_plugin(${given_NAME} ${given_UNPARSED_ARGUMENTS} ${given_SOURCES})
  target_link_libraries(${given_NAME} PRIVATE ${given_LIBRARIES})
  _fusecheck_test(${given_NAME} check $<TARGET_FILE:${given_NAME}> ${given_OPTIONS})
  if(given_CASES)
    get_filename_component(folder "${given_CASES}" ABSOLUTE)
    file(GLOB cases CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*/[!.]*.json")
    foreach(case IN LISTS cases)
      _fusecheck_test("${given_NAME}.${case}" replay "${folder}/${case}" --target $<TARGET_FILE:${given_NAME}> ${given_OPTIONS})
    endforeach()
  endif()
endfunction()

function(_fusecheck_test name verb)
  foreach(device emulator cuda)
    add_test(NAME "${name}.${device}" COMMAND fusecheck::fusecheck ${verb} --device ${device} ${ARGN})
  endforeach()
  set_tests_properties("${name}.emulator" PROPERTIES LABELS emulator)
  set_tests_properties("${name}.cuda" PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "no usable GPU")
endfunction()

# Writes a weak definition of every function of the real CUDA runtime and driver. Those that the
# emulator does not define then report themselves as unsupported, and never reach the real runtime.
function(fusecheck_write_runtime_stubs file)
  execute_process(COMMAND "${CMAKE_NM}" -D --defined-only "${CUDART_LIBRARY}"
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T _*cuda[A-Za-z0-9_]+" names "${symbols}")
  # The driver may not be installed, so its names come from its header.
  file(STRINGS "${CUDA_HEADERS_INCLUDE_DIR}/cuda.h" lines REGEX "CUDAAPI cu|#define +cu[A-Z]")
  string(REGEX MATCHALL "[ (]cu[A-Z][A-Za-z0-9_]+" driver "${lines}")
  list(TRANSFORM names REPLACE "^ T " "")
  list(TRANSFORM driver REPLACE "^[ (]" "")
  list(APPEND names ${driver})
  list(REMOVE_DUPLICATES names)
  set(text "extern \"C\" {\nint fusecheck_unsupported_call(const char*);\n")
  foreach(name IN LISTS names)
    # Libraries register textures and the like as they load, whether or not they use them.
    if(name MATCHES "^__cudaRegister")
      set(result 0)
    else()
      set(result "fusecheck_unsupported_call(\"${name}\")")
    endif()
    string(APPEND text "[[gnu::weak]] int ${name}() { return ${result}; }\n")
  endforeach()
  file(CONFIGURE OUTPUT "${file}" CONTENT "${text}}\n")
endfunction()

# Writes a weak definition of every function that the real CUDA runtime exports. Those that the
# emulator does not define then report themselves as unsupported, and never reach the real runtime.
function(fusecheck_write_runtime_stubs file)
  execute_process(COMMAND "${CMAKE_NM}" -D --defined-only "${CUDART_LIBRARY}"
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T _*cuda[A-Za-z0-9_]+" names "${symbols}")
  list(REMOVE_DUPLICATES names)
  set(text "extern \"C\" {\nint fusecheck_unsupported_call(const char*);\n")
  foreach(name IN LISTS names)
    string(SUBSTRING "${name}" 3 -1 name)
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

# What `cmake --install` puts into a prefix, or scikit-build-core into a wheel's package folder.
set(libraries lib/fusecheck)
install(TARGETS fusecheck DESTINATION bin)
install(TARGETS fusecheck_emulator fusecheck_driver fusecheck_worker fusecheck_builtins DESTINATION ${libraries})
install(DIRECTORY harness/api/emulated DESTINATION ${libraries})

# These may come from a folder that does not outlive the build.
foreach(library FMT ZSTD LZ4 RAPIDCHECK CUDART)
  if(${library}_LIBRARY MATCHES "\\.so")
    execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${${library}_LIBRARY}" OUTPUT_VARIABLE dump)
    file(REAL_PATH "${${library}_LIBRARY}" file)
    if(dump MATCHES "SONAME +([^\n]+)")
      install(FILES "${file}" DESTINATION ${libraries} RENAME "${CMAKE_MATCH_1}")
    endif()
  endif()
endforeach()

if(FUSECHECK_WORKER_PYTHON)
  list(TRANSFORM FUSECHECK_DEVICES PREPEND python_ OUTPUT_VARIABLE modules)
  install(TARGETS ${modules} DESTINATION ${libraries})
  install(FILES "${FUSECHECK_LIBRARY_DIR}/build.json" DESTINATION ${libraries})
endif()
if(SKBUILD)
  return()
endif()

list(TRANSFORM FUSECHECK_DEVICES PREPEND worker- OUTPUT_VARIABLE workers)
install(TARGETS ${workers} DESTINATION ${libraries})
install(DIRECTORY harness/api/fusecheck DESTINATION include)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(fusecheckConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/fusecheckConfig.cmake.in fusecheckConfig.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/fusecheckConfig.cmake" "${PROJECT_BINARY_DIR}/fusecheckConfigVersion.cmake"
              cmake/plugin.cmake DESTINATION lib/cmake/fusecheck)

# Not part of `all`: cmake --build build --target benchmarks
add_custom_target(benchmarks)
add_dependencies(benchmarks fusecheck compare_devices emulator_growth builtin_operators small_rms_norm)

add_executable(compare_devices compare_devices.cpp)
target_link_libraries(compare_devices PRIVATE fusecheck_fuzz)
add_executable(emulator_growth emulator_growth.cpp)
target_link_libraries(emulator_growth PRIVATE fusecheck_fuzz)
foreach(program compare_devices emulator_growth)
  target_compile_definitions(${program} PRIVATE LIBRARIES="${FUSECHECK_LIBRARY_DIR}")
  fusecheck_compile_quickly(${program})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()

add_library(builtin_operators MODULE builtin_operators.cpp)
list(GET FUSECHECK_DEVICES -1 device)
target_link_libraries(builtin_operators PRIVATE device_${device} fusecheck_core)
fusecheck_use_torch(builtin_operators)
fusecheck_compile_quickly(builtin_operators)
set_target_properties(builtin_operators PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

fusecheck_plugin(small_rms_norm small_rms_norm.cpp ../kernels/rms_norm/rms_norm.cpp ../kernels/rms_norm/rms_norm.cu
                 ../kernels/common/binding.cpp)
fusecheck_use_torch(small_rms_norm)
fusecheck_compile_quickly(small_rms_norm)
set_target_properties(small_rms_norm PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

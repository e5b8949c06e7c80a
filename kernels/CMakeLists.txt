# The built-in targets are a plugin like any user's.
foreach(part operations specimens)
  fusecheck_add_part(${part} builtin_${part} OBJECT)
  target_link_libraries(builtin_${part} PRIVATE fusecheck::api)
  fusecheck_use_torch(builtin_${part})
  fusecheck_compile_together(builtin_${part} GROUP ${part})
endforeach()
fusecheck_add_part(kernels builtin_kernels OBJECT)
# A file whose name ends in _sm90.cu is also compiled for Hopper's own instructions.
fusecheck_add_part(hopper_kernels hopper_kernels OBJECT)
set_target_properties(hopper_kernels PROPERTIES CUDA_ARCHITECTURES 80-virtual)
# One that ends in _sm100.cu is likewise compiled for Blackwell's, if nvcc knows them.
fusecheck_add_part(blackwell_kernels blackwell_kernels OBJECT)
set_target_properties(blackwell_kernels PROPERTIES CUDA_ARCHITECTURES 80-virtual)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  set_property(TARGET blackwell_kernels APPEND PROPERTY CUDA_ARCHITECTURES 100a)
endif()
_fusecheck_architectures(architectures)
set_target_properties(builtin_kernels PROPERTIES CUDA_ARCHITECTURES "${architectures}")

fusecheck_plugin(fusecheck_builtins $<TARGET_OBJECTS:builtin_operations> $<TARGET_OBJECTS:builtin_specimens>
                 $<TARGET_OBJECTS:builtin_kernels> $<TARGET_OBJECTS:hopper_kernels>
                 $<TARGET_OBJECTS:blackwell_kernels>)
target_link_libraries(fusecheck_builtins PRIVATE deps::torch)
add_dependencies(fusecheck fusecheck_builtins)

# The built-in targets are a plugin like any user's.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
# A file whose name ends in _sm90.cu is also compiled for Hopper's own instructions.
file(GLOB_RECURSE for_hopper CONFIGURE_DEPENDS *_sm90.cu)
list(REMOVE_ITEM sources ${for_hopper})
add_library(hopper_kernels OBJECT ${for_hopper})
set_target_properties(hopper_kernels PROPERTIES CUDA_ARCHITECTURES "80-virtual;90a")
fusecheck_plugin(fusecheck_builtins ${sources} $<TARGET_OBJECTS:hopper_kernels>)
fusecheck_use_torch(fusecheck_builtins)
fusecheck_compile_together(fusecheck_builtins GROUP operations)
file(GLOB specimens CONFIGURE_DEPENDS specimens/*.cpp)
set_source_files_properties(${specimens} PROPERTIES UNITY_GROUP specimens)
fusecheck_compile_quickly(fusecheck_builtins)
add_dependencies(fusecheck fusecheck_builtins)

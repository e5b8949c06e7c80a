# The built-in targets are a plugin like any user's.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
fusecheck_plugin(fusecheck_builtins ${sources})
fusecheck_use_torch(fusecheck_builtins)
fusecheck_compile_together(fusecheck_builtins GROUP operations)
file(GLOB specimens CONFIGURE_DEPENDS specimens/*.cpp)
set_source_files_properties(${specimens} PROPERTIES UNITY_GROUP specimens)
fusecheck_compile_quickly(fusecheck_builtins)

# The built-in targets are a plugin like any user's.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
fusecheck_plugin(fusecheck_builtins ${sources})
fusecheck_use_torch(fusecheck_builtins)

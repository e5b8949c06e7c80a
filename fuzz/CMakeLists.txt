file(GLOB sources CONFIGURE_DEPENDS *.cpp sources/*.cpp)
add_library(fusecheck_fuzz STATIC ${sources})
target_link_libraries(fusecheck_fuzz PUBLIC fusecheck_core deps::rapidcheck Threads::Threads)
fusecheck_compile_together(fusecheck_fuzz)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fusecheck_reports STATIC ${sources})
target_link_libraries(fusecheck_reports PUBLIC fusecheck_core)

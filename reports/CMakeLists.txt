file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fusecheck_reports STATIC ${sources})
target_link_libraries(fusecheck_reports PUBLIC fusecheck_core)
# GCC 13 misfires inside fmt 9.
set_source_files_properties(script.cpp PROPERTIES COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overflow>")

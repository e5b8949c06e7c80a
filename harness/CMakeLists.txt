# What driver and worker share. It needs neither LibTorch nor CUDA.
file(GLOB core CONFIGURE_DEPENDS cases/*.cpp checks/*.cpp common/*.cpp findings/*.cpp judge/*.cpp
     numbers/*.cpp shrink/*.cpp signature/*.cpp tolerance/*.cpp worker/*.cpp)
add_library(fusecheck_core STATIC ${core} devices/guarded_allocator.cpp)
target_link_libraries(fusecheck_core PUBLIC deps::cereal deps::fmt deps::json)
fusecheck_compile_together(fusecheck_core)

# The emulator, which is also the CUDA runtime of whatever links it first.
include(../cmake/emulator.cmake)
fusecheck_write_runtime_stubs("${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp")
file(GLOB_RECURSE emulator CONFIGURE_DEPENDS emulator/*.cpp)
add_library(fusecheck_emulator SHARED ${emulator} "${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp")
target_link_libraries(fusecheck_emulator PRIVATE deps::cuda_headers deps::zstd deps::lz4 ${CMAKE_DL_LIBS})
if(CMAKE_CUDA_COMPILER)
  get_filename_component(cuda_programs "${CMAKE_CUDA_COMPILER}" DIRECTORY)
  target_compile_definitions(fusecheck_emulator PRIVATE FUSECHECK_PTXAS="${cuda_programs}/ptxas")
endif()
fusecheck_compile_together(fusecheck_emulator)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(fusecheck_emulator PRIVATE "LINKER:-Bsymbolic-functions")  # never the real runtime's
target_compile_options(fusecheck_emulator PRIVATE -O3 -mpopcnt -fno-strict-aliasing -fno-math-errno
                       -fno-trapping-math -fno-semantic-interposition
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)  # GCC 12 misfires on string + at -O3

# Once an emulator's worker has loaded this, whatever asks for the driver gets the emulator. The file
# has another name, so that no process finds it by chance.
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp" CONTENT "")
add_library(fusecheck_driver MODULE "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(fusecheck_driver PRIVATE fusecheck_emulator)
target_link_options(fusecheck_driver PRIVATE "LINKER:-soname,libcuda.so.1,--no-as-needed")

add_library(fusecheck_emulator_device STATIC devices/emulator_executor.cpp devices/emulator_memory.cpp)
target_link_libraries(fusecheck_emulator_device PUBLIC fusecheck_emulator)
fusecheck_compile_together(fusecheck_emulator_device)

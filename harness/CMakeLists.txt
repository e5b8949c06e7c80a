# What driver and worker share. It needs neither LibTorch nor CUDA.
file(GLOB core CONFIGURE_DEPENDS axes/*.cpp cases/*.cpp checks/*.cpp common/*.cpp findings/*.cpp judge/*.cpp
     numbers/*.cpp shrink/*.cpp signature/*.cpp tolerance/*.cpp worker/*.cpp)
add_library(fusecheck_core STATIC ${core} devices/guarded_allocator.cpp)
target_link_libraries(fusecheck_core PUBLIC deps::cereal deps::fmt deps::json)
fusecheck_compile_together(fusecheck_core)

# The emulator, which is also the CUDA runtime of whatever links it first.
include(../cmake/emulator.cmake)
fusecheck_write_runtime_stubs("${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp")
file(GLOB_RECURSE emulator CONFIGURE_DEPENDS emulator/*.cpp)
add_library(fusecheck_emulator SHARED ${emulator} "${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp")
target_link_libraries(fusecheck_emulator PRIVATE deps::cuda_headers deps::eigen deps::zstd deps::lz4 ${CMAKE_DL_LIBS})
if(CMAKE_CUDA_COMPILER)
  get_filename_component(cuda_programs "${CMAKE_CUDA_COMPILER}" DIRECTORY)
  target_compile_definitions(fusecheck_emulator PRIVATE FUSECHECK_PTXAS="${cuda_programs}/ptxas")
endif()
fusecheck_compile_together(fusecheck_emulator)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS -O0)
target_link_options(fusecheck_emulator PRIVATE "LINKER:-Bsymbolic-functions")  # never the real runtime's
target_compile_options(fusecheck_emulator PRIVATE -O3 -mpopcnt -fno-strict-aliasing -fno-math-errno
                       -fno-trapping-math -fno-semantic-interposition
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)  # GCC 12 misfires on string + at -O3

# Once a process has loaded these, whatever asks for the driver or NVML gets the emulator. The files
# have other names, so that no process finds them by chance.
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp" CONTENT "")
function(fusecheck_stand_in name library)
  add_library(${name} MODULE "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
  target_link_libraries(${name} PRIVATE fusecheck_emulator)
  target_link_options(${name} PRIVATE "LINKER:-soname,${library},--no-as-needed")
endfunction()
fusecheck_stand_in(fusecheck_driver libcuda.so.1)
fusecheck_stand_in(fusecheck_nvml libnvidia-ml.so.1)
add_dependencies(fusecheck_driver fusecheck_nvml)

add_library(fusecheck_emulator_device STATIC devices/emulator_executor.cpp devices/emulator_memory.cpp)
target_link_libraries(fusecheck_emulator_device PUBLIC fusecheck_emulator)
fusecheck_compile_together(fusecheck_emulator_device)

# What driver and worker share. It needs neither LibTorch nor CUDA.
file(GLOB core CONFIGURE_DEPENDS cases/*.cpp common/*.cpp findings/*.cpp numbers/*.cpp shrink/*.cpp
     signature/*.cpp checks/*.cpp)
add_library(fusecheck_core STATIC ${core} reference/tolerance.cpp
            reference/whole_tensor.cpp worker/groups.cpp
            worker/process.cpp worker/protocol.cpp worker/supervisor.cpp worker/worker.cpp)
target_link_libraries(fusecheck_core PUBLIC deps::fmt deps::json)
fusecheck_compile_together(fusecheck_core)

# The emulator, which is also the CUDA runtime of whatever links it first.
include(../cmake/emulator.cmake)
fusecheck_write_runtime_stubs("${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp")
file(GLOB_RECURSE emulator CONFIGURE_DEPENDS emulator/*.cpp)
add_library(fusecheck_emulator SHARED ${emulator} "${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp")
target_link_libraries(fusecheck_emulator PRIVATE deps::cuda_headers deps::zstd deps::lz4)
fusecheck_compile_together(fusecheck_emulator)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(fusecheck_emulator PRIVATE "LINKER:-Bsymbolic-functions")  # never the real runtime's
target_compile_options(fusecheck_emulator PRIVATE -O3 -fno-strict-aliasing -fno-math-errno
                       -fno-trapping-math -fno-semantic-interposition
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)  # GCC 12 misfires on string + at -O3

# The worker's side, which plugins link too.
file(GLOB judge CONFIGURE_DEPENDS calls/*.cpp judge/*.cpp)
add_library(fusecheck_worker SHARED ${judge} devices/device.cpp
            devices/guarded_allocator.cpp reference/accidental_nan.cpp reference/drift.cpp
            reference/coarsening.cpp
            reference/error_model.cpp reference/interception.cpp reference/meter.cpp reference/noise.cpp
            reference/reference.cpp reference/steps.cpp reference/widening.cpp
            worker/serve.cpp)
fusecheck_use_torch(fusecheck_worker)
fusecheck_compile_together(fusecheck_worker)
target_include_directories(fusecheck_worker PUBLIC api)
target_link_libraries(fusecheck_worker PRIVATE fusecheck_core ${CMAKE_DL_LIBS})
add_library(fusecheck::api INTERFACE IMPORTED GLOBAL)
target_link_libraries(fusecheck::api INTERFACE fusecheck_worker deps::cudart)

# Each device, for a worker program and for a Python module.
add_library(device_emulator OBJECT devices/emulator_device.cpp devices/emulated_backend.cpp
            devices/emulated_operators.cpp devices/dry_operators.cpp devices/dry_tables.cpp)
target_link_libraries(device_emulator PUBLIC fusecheck_emulator fusecheck_worker deps::torch)
fusecheck_use_torch(device_emulator)
fusecheck_compile_together(device_emulator)
if(TARGET deps::torch_cuda)
  add_library(device_cuda OBJECT devices/cuda_device.cpp devices/launch_watch.cpp)
  target_link_libraries(device_cuda PUBLIC fusecheck_worker deps::torch_cuda ${CMAKE_DL_LIBS})
endif()

foreach(device IN LISTS FUSECHECK_DEVICES)
  add_executable(worker-${device} worker/main.cpp)
  target_link_libraries(worker-${device} PRIVATE device_${device})
endforeach()

# Finds LibTorch, as deps::torch and, for a CUDA build, deps::torch_cuda. It takes TORCH_ROOT,
# Torch_DIR or CMAKE_PREFIX_PATH, and else asks Python. find_package(Torch) is not used, since it
# links libtorch_cuda into everything and insists on the toolkit that LibTorch was built with.
set(FUSECHECK_PYTHON python3 CACHE STRING "The Python whose PyTorch runs Python targets")
if(NOT TORCH_ROOT)
  set(hints "${Torch_DIR}/../../..")
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
    list(APPEND hints "${prefix}" "${prefix}/../..")  # torch.utils.cmake_prefix_path is two down
  endforeach()
  execute_process(
    COMMAND "${FUSECHECK_PYTHON}" -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_path(TORCH_ROOT lib/libtorch_cpu.so HINTS ${hints} "${package}" "${package}/../../../..")
endif()
if(NOT EXISTS "${TORCH_ROOT}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "LibTorch was not found. Set TORCH_ROOT to the folder that holds "
                      "lib/libtorch_cpu.so, or let scripts/setup install it.")
endif()

file(STRINGS "${TORCH_ROOT}/share/cmake/Torch/TorchConfigVersion.cmake" line REGEX "set\\(PACKAGE_VERSION \"")
string(REGEX MATCH "[0-9][0-9.]+" torch_version "${line}")
if(torch_version VERSION_LESS 2.11)
  message(FATAL_ERROR "${TORCH_ROOT} holds LibTorch ${torch_version}; fusecheck needs 2.11 or later.")
endif()

list(APPEND CMAKE_INSTALL_RPATH "${TORCH_ROOT}/lib")

add_library(deps::torch INTERFACE IMPORTED GLOBAL)
target_include_directories(deps::torch INTERFACE "${TORCH_ROOT}/include"
                           "${TORCH_ROOT}/include/torch/csrc/api/include")
target_link_libraries(deps::torch INTERFACE "${TORCH_ROOT}/lib/libtorch_cpu.so" "${TORCH_ROOT}/lib/libc10.so")
# LibTorch brings fmt headers of its own version, which would not match the library.
target_compile_definitions(deps::torch INTERFACE FMT_HEADER_ONLY)
# Its own dependencies, and with conda a newer libstdc++, are found when it loads.
target_link_options(deps::torch INTERFACE "LINKER:--allow-shlib-undefined")

set(FUSECHECK_DEVICES emulator)
if(EXISTS "${TORCH_ROOT}/lib/libtorch_cuda.so")
  list(APPEND FUSECHECK_DEVICES cuda)
  add_library(deps::torch_cuda INTERFACE IMPORTED GLOBAL)
  target_link_libraries(deps::torch_cuda INTERFACE "${TORCH_ROOT}/lib/libtorch_cuda.so"
                        "${TORCH_ROOT}/lib/libc10_cuda.so" deps::torch deps::cudart)
  message(STATUS "LibTorch ${torch_version} with CUDA: ${TORCH_ROOT}")
else()
  message(STATUS "LibTorch ${torch_version} without CUDA, so the emulator only: ${TORCH_ROOT}")
endif()

# ATen's headers take most of a file's compile time, so all files share one precompiled copy.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/torch_headers.cpp" CONTENT "")
add_library(torch_headers OBJECT "${PROJECT_BINARY_DIR}/torch_headers.cpp")
target_link_libraries(torch_headers PRIVATE deps::torch)
target_precompile_headers(torch_headers PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<ATen/ATen.h$<ANGLE-R>;<torch/library.h$<ANGLE-R>;<torch/csrc/autograd/custom_function.h$<ANGLE-R>>")

function(fusecheck_use_torch target)
  target_link_libraries(${target} PRIVATE deps::torch)
  # An executable's default, -fPIE, would not match the precompiled header.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fPIC>")
  target_precompile_headers(${target} REUSE_FROM torch_headers)
endfunction()

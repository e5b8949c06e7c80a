# Every dependency but LibTorch, as a target deps::NAME. CMAKE_PREFIX_PATH says where to look; or
# set NAME_INCLUDE_DIR and NAME_LIBRARY. Packagers disagree on CMake files, so none is relied on.
find_package(Threads REQUIRED)

function(fusecheck_dependency name header package)
  string(TOUPPER "${name}" prefix)
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  find_path(${prefix}_INCLUDE_DIR "${header}" HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  set(found "${${prefix}_INCLUDE_DIR}")
  if(found AND ARGN)
    find_library(${prefix}_LIBRARY NAMES ${ARGN} HINTS "${found}/../lib/${CMAKE_LIBRARY_ARCHITECTURE}"
                 "${found}/../lib" "${found}/../lib64" ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
    set(found "${${prefix}_LIBRARY}")
    target_link_libraries(deps::${name} INTERFACE "${found}")
  endif()
  if(NOT found)
    message(FATAL_ERROR "${name} was not found. Install it (on Debian: ${package}), add its prefix "
                        "to CMAKE_PREFIX_PATH, or let scripts/setup do both.")
  endif()
  target_include_directories(deps::${name} INTERFACE "${${prefix}_INCLUDE_DIR}")
endfunction()

fusecheck_dependency(fmt fmt/format.h libfmt-dev fmt)
fusecheck_dependency(json nlohmann/json.hpp nlohmann-json3-dev)
fusecheck_dependency(cereal cereal/cereal.hpp libcereal-dev)
fusecheck_dependency(cli11 CLI/CLI.hpp libcli11-dev)
fusecheck_dependency(rapidcheck rapidcheck.h librapidcheck-dev rapidcheck)
fusecheck_dependency(zstd zstd.h libzstd-dev zstd)
fusecheck_dependency(lz4 lz4.h liblz4-dev lz4)
fusecheck_dependency(eigen eigen3/Eigen/Core libeigen3-dev)
fusecheck_dependency(cuda_headers cuda_runtime_api.h nvidia-cuda-toolkit)
fusecheck_dependency(cudart cuda_runtime_api.h nvidia-cuda-toolkit cudart)
if(BUILD_TESTING)
  fusecheck_dependency(gtest gtest/gtest.h libgtest-dev gtest)
endif()

# Only `fusecheck fuzz` needs libFuzzer, which any compiler can link. The last one found is taken.
if(NOT LIBFUZZER_LIBRARY)
  string(REPLACE ":" ";" prefixes "/usr:/usr/local:$ENV{CMAKE_PREFIX_PATH}")
  foreach(prefix IN LISTS prefixes CMAKE_PREFIX_PATH)
    foreach(folder "" /lib /lib/clang/*/lib /lib/clang/*/lib/linux /lib/llvm-*/lib/clang/*/lib/linux)
      file(GLOB found "${prefix}${folder}/libclang_rt.fuzzer_no_main-x86_64.a"
           "${prefix}${folder}/x86_64-*/libclang_rt.fuzzer_no_main.a")
      if(found)
        list(POP_BACK found LIBFUZZER_LIBRARY)
      endif()
    endforeach()
  endforeach()
endif()
add_library(deps::libfuzzer INTERFACE IMPORTED GLOBAL)
if(LIBFUZZER_LIBRARY)
  # The program refers to it weakly, which alone would not link it.
  target_link_options(deps::libfuzzer INTERFACE "LINKER:--undefined=LLVMFuzzerRunDriver")
  target_link_libraries(deps::libfuzzer INTERFACE "${LIBFUZZER_LIBRARY}" ${CMAKE_DL_LIBS})
else()
  message(STATUS "libFuzzer was not found, so there is no `fusecheck fuzz`. Install it (on Debian: "
                 "libclang-rt-dev), or set LIBFUZZER_LIBRARY to libclang_rt.fuzzer_no_main-x86_64.a.")
endif()

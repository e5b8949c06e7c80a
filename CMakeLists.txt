cmake_minimum_required(VERSION 3.22)
project(fusecheck VERSION 0.1.0 LANGUAGES CXX)

option(FUSECHECK_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/libtorch.cmake)
include(cmake/plugin.cmake)

add_subdirectory(harness)
add_subdirectory(kernels)
add_subdirectory(fuzz)
add_subdirectory(reports)
add_subdirectory(cli)
add_subdirectory(python)
include(cmake/install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
endif()

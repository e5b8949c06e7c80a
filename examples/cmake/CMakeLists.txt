# cmake -S examples/cmake -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out && ctest --test-dir out
cmake_minimum_required(VERSION 3.22)
project(row_sum LANGUAGES CXX)

find_package(fusecheck REQUIRED)
fusecheck_add_test(row_sum target.cpp row_sum.cu CASES cases OPTIONS --cases 300)

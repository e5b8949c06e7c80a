# libFuzzer on everything that reads outside input, under ASan and UBSan. It needs clang, so it is a
# project of its own, which scripts/fuzz-parsers builds and runs.
cmake_minimum_required(VERSION 3.22)
project(fusecheck_parsers LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

get_filename_component(root ../.. ABSOLUTE)
set(harness "${root}/harness")
file(GLOB_RECURSE emulator CONFIGURE_DEPENDS "${harness}/emulator/*.cpp")
list(FILTER emulator EXCLUDE REGEX "/emulator/runtime/")
file(GLOB core CONFIGURE_DEPENDS "${harness}/cases/*.cpp" "${harness}/common/*.cpp" "${harness}/findings/*.cpp"
     "${harness}/numbers/*.cpp" "${harness}/signature/*.cpp")
add_executable(fuzz_parsers parsers.cpp "${root}/reports/account.cpp" "${root}/reports/json_reader.cpp"
               "${root}/reports/needs.cpp" "${root}/reports/reasons.cpp" "${root}/reports/symptoms.cpp"
               "${root}/reports/waivers.cpp" "${root}/reports/answers.cpp"
               ${emulator} ${core})
target_include_directories(fuzz_parsers PRIVATE "${root}")
target_compile_definitions(fuzz_parsers PRIVATE FUSECHECK_PORTABLE FMT_HEADER_ONLY)
set_target_properties(fuzz_parsers PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS emulator core)
  string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" folder "${source}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
endforeach()
load_cache("${MAIN_BUILD}" READ_WITH_PREFIX "" FMT_INCLUDE_DIR JSON_INCLUDE_DIR ZSTD_INCLUDE_DIR LZ4_INCLUDE_DIR
           ZSTD_LIBRARY LZ4_LIBRARY)
target_include_directories(fuzz_parsers SYSTEM PRIVATE "${FMT_INCLUDE_DIR}" "${JSON_INCLUDE_DIR}"
                           "${ZSTD_INCLUDE_DIR}" "${LZ4_INCLUDE_DIR}")
target_link_libraries(fuzz_parsers PRIVATE "${ZSTD_LIBRARY}" "${LZ4_LIBRARY}")

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzz_parsers PRIVATE ${sanitizers} -gline-tables-only -fno-strict-aliasing -w -D_GLIBCXX_ASSERTIONS)
target_link_options(fuzz_parsers PRIVATE ${sanitizers})

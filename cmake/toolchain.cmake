# Compilers, flags and output folders.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The emulator runs PTX for sm_80, and a GPU compiles that PTX if it has no code of its own here.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-virtual CACHE STRING "")
endif()
# The static runtime cannot be replaced by the emulator's.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)

# The driver looks for its workers in ../lib/fusecheck.
set(FUSECHECK_LIBRARY_DIR "${PROJECT_BINARY_DIR}/lib/fusecheck")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${FUSECHECK_LIBRARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${FUSECHECK_LIBRARY_DIR}")
# With RPATH in place of RUNPATH, a program's path also serves its libraries' dependencies.
add_link_options("LINKER:--disable-new-dtags")
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib/fusecheck")
include_directories("${PROJECT_SOURCE_DIR}")
# Contraction would make a case's values depend on the processor.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-ffp-contract=off>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--expt-relaxed-constexpr>")
if(FUSECHECK_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()

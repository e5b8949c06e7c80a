find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# Adds NAME.emulator and NAME.cuda, with the device's name in place of DEVICE in the command.
function(add_device_tests name)
  foreach(device emulator cuda)
    string(REPLACE "DEVICE" "${device}" command "${ARGN}")
    if(NOT device IN_LIST FUSECHECK_DEVICES AND NOT name STREQUAL programs)
      set(command "${CMAKE_COMMAND}" -E echo "skipped: no usable GPU, since this LibTorch has no CUDA")
    endif()
    add_test(NAME "${name}.${device}" COMMAND ${command})
    set_tests_properties("${name}.${device}" PROPERTIES TIMEOUT 1200)
  endforeach()
  set_tests_properties("${name}.emulator" PROPERTIES LABELS emulator)
  set_tests_properties("${name}.cuda" PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "no usable GPU")
endfunction()

# The code that needs neither LibTorch nor a device.
file(GLOB unit CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit})
target_link_libraries(unit_tests PRIVATE fusecheck_fuzz fusecheck_reports fusecheck_emulator deps::gtest)
target_compile_options(unit_tests PRIVATE -O0)  # the tests' own code only; it halves their build time
target_compile_definitions(unit_tests PRIVATE STORED_CASES="${CMAKE_CURRENT_SOURCE_DIR}/unit/stored")
fusecheck_compile_together(unit_tests)
include(GoogleTest)
gtest_discover_tests(unit_tests TEST_PREFIX unit. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

add_test(NAME includes COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_includes.py")

# The same CUDA programs, with the same expectations, on the emulator and on a GPU.
file(GLOB programs CONFIGURE_DEPENDS device/*.cu)
add_library(device_programs OBJECT ${programs} device/main.cpp)
target_link_libraries(device_programs PUBLIC deps::gtest deps::cuda_headers Threads::Threads)
target_compile_options(device_programs PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
add_executable(programs_on_emulator)
target_link_libraries(programs_on_emulator PRIVATE fusecheck_emulator device_programs)
add_executable(programs_on_cuda)
target_link_libraries(programs_on_cuda PRIVATE device_programs deps::cudart)
add_device_tests(programs "${CMAKE_CURRENT_BINARY_DIR}/programs_on_DEVICE")

fusecheck_plugin(faulty plugins/faulty.cpp plugins/faulty_device.cu)
fusecheck_plugin(correct plugins/correct.cpp)
fusecheck_use_torch(faulty)
fusecheck_use_torch(correct)
fusecheck_plugin(narrow plugins/narrow.cpp plugins/narrow.cu)
fusecheck_use_torch(narrow)

# Faulty kernels and their correct twins, as targets and as a program for compute-sanitizer.
add_library(twin_kernels OBJECT sanitizer/twins.cu)
fusecheck_plugin(twins sanitizer/targets.cpp $<TARGET_OBJECTS:twin_kernels>)
fusecheck_use_torch(twins)
add_library(hopper_twin_kernels OBJECT sanitizer/hopper_twins.cu)
set_target_properties(hopper_twin_kernels PROPERTIES CUDA_ARCHITECTURES 90a)
fusecheck_plugin(hopper_twins sanitizer/targets.cpp $<TARGET_OBJECTS:hopper_twin_kernels>)
fusecheck_use_torch(hopper_twins)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  fusecheck_plugin(blackwell_twins sanitizer/blackwell_twins.cu sanitizer/targets.cpp)
  set_target_properties(blackwell_twins PROPERTIES CUDA_ARCHITECTURES 100a)
  fusecheck_use_torch(blackwell_twins)
  fusecheck_compile_quickly(blackwell_twins)
endif()
foreach(plugin faulty correct narrow twins hopper_twins)
  fusecheck_compile_quickly(${plugin})
endforeach()
foreach(twins twin hopper_twin)
  add_executable(run_${twins}s sanitizer/main.cpp)
  target_link_libraries(run_${twins}s PRIVATE ${twins}_kernels deps::cudart)
endforeach()
add_executable(litmus sanitizer/litmus.cu)
set_target_properties(litmus PROPERTIES CUDA_ARCHITECTURES 90)
target_link_libraries(litmus PRIVATE deps::cudart)

set(driver "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/cli/run.py" --program $<TARGET_FILE:fusecheck>
    --plugins "${CMAKE_CURRENT_BINARY_DIR}")
foreach(suite campaign findings isolation large no_false_alarm sanitizer specimens)
  add_device_tests(${suite} ${driver} --device DEVICE test_${suite})
endforeach()
foreach(suite bad_input baseline corpus_care guidance litmus mutate reports verbs)
  add_test(NAME ${suite} COMMAND ${driver} --device emulator test_${suite})
endforeach()
foreach(suite both_devices compute_sanitizer)
  add_test(NAME ${suite} COMMAND ${driver} --device cuda test_${suite})
  set_tests_properties(${suite} PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "no usable GPU")
endforeach()

# The Python package, straight from the source tree.
if(FUSECHECK_WORKER_PYTHON)
  get_filename_component(tools "${CMAKE_COMMAND}" DIRECTORY)
  set(pytest "${FUSECHECK_WORKER_PYTHON}" -m pytest -q -rs -p fusecheck.checking.pytest_plugin -p no:cacheprovider)
  set(environment
      "PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/python" "PYTHONPATH=path_list_append:${FUSECHECK_PYTHON_EXTRAS}"
      "PATH=path_list_append:${tools}" "FUSECHECK_BUILD_DIR=set:${PROJECT_BINARY_DIR}"
      "FUSECHECK_CACHE_DIR=set:${CMAKE_CURRENT_BINARY_DIR}/cache" PYTEST_DISABLE_PLUGIN_AUTOLOAD=set:1)
  add_test(NAME conformance COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/conformance")
  set_tests_properties(conformance PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
  add_test(NAME conformance.sse2 COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/conformance")
  set_tests_properties(conformance.sse2 PROPERTIES ENVIRONMENT_MODIFICATION "${environment};FUSECHECK_VECTORS=set:sse2")
  add_test(NAME cluster COMMAND ${driver} --device emulator test_cluster)
  set_tests_properties(cluster PROPERTIES TIMEOUT 600 ENVIRONMENT_MODIFICATION "${environment}")
  file(GLOB suites CONFIGURE_DEPENDS python/test_*.py)
  foreach(suite IN LISTS suites)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "python.\\1" name "${suite}")
    add_device_tests(${name} ${pytest} --fusecheck-device DEVICE "${suite}")
    set_tests_properties(${name}.emulator ${name}.cuda PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
  endforeach()
endif()

# Each operation's property run.
file(GLOB oracles CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/oracles/*.h")
foreach(oracle IN LISTS oracles)
  get_filename_component(operation "${oracle}" NAME_WE)
  add_device_tests(property.${operation} $<TARGET_FILE:fusecheck> check ${operation} --device DEVICE --seed 1
                   --cases 300 --corpus "${CMAKE_CURRENT_BINARY_DIR}/corpus")
endforeach()

# Each stored case fails on its specimen, and passes on the correct kernel.
file(GLOB cases CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/corpus" "${PROJECT_SOURCE_DIR}/corpus/*/*.json")
foreach(case IN LISTS cases)
  # The Python tests replay those of `scan`, and a run in this folder saves its own cases here too.
  get_filename_component(operation "${case}" DIRECTORY)
  if(NOT EXISTS "${PROJECT_SOURCE_DIR}/oracles/${operation}.h")
    continue()
  endif()
  add_device_tests(corpus.${case} ${driver} --device DEVICE --case "${PROJECT_SOURCE_DIR}/corpus/${case}" test_corpus)
endforeach()

# The longest go first, so that none is left to run alone at the end.
foreach(test python.precision.emulator python.waiver_seeds.emulator python.waiver_pairs.emulator python.audit.emulator
             python.precision.cuda python.causes.cuda python.no_reference.cuda python.kernelbench.cuda python.audit.cuda
             python.audit_command.cuda python.audit_operations.cuda
             python.waivers.cuda python.waiver_seeds.cuda python.waiver_pairs.cuda property.paged_write.cuda campaign.cuda
             no_false_alarm.cuda)
  if(TEST ${test})
    set_tests_properties(${test} PROPERTIES COST 100)
  endif()
endforeach()

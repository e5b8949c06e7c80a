# The engine as a Python module for each device, if FUSECHECK_PYTHON has the PyTorch of TORCH_ROOT.
execute_process(COMMAND "${FUSECHECK_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/describe_build.py"
                        "${TORCH_ROOT}" "${CMAKE_CUDA_COMPILER}" "${FUSECHECK_PYTHON_EXTRAS}"
                OUTPUT_VARIABLE build ERROR_VARIABLE problem RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(STATUS "Python targets are left out: ${problem}")
  file(REMOVE "${FUSECHECK_LIBRARY_DIR}/python.txt")
  return()
endif()
string(JSON python GET "${build}" executable)
string(JSON python_headers GET "${build}" headers)
set(FUSECHECK_WORKER_PYTHON "${python}" PARENT_SCOPE)
file(WRITE "${FUSECHECK_LIBRARY_DIR}/build.json" "${build}")
file(WRITE "${FUSECHECK_LIBRARY_DIR}/python.txt" "${python}\n${CMAKE_CURRENT_SOURCE_DIR}/fusecheck/_worker.py\n")
# For extensions that are built for the emulator.
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/harness/api/emulated" "${FUSECHECK_LIBRARY_DIR}/emulated" SYMBOLIC)

set(native "${PROJECT_SOURCE_DIR}/harness/torch/python")
add_library(python_bindings OBJECT "${native}/signatures.cpp" "${native}/worker.cpp")
target_include_directories(python_bindings SYSTEM PUBLIC "${python_headers}")
target_link_libraries(python_bindings PUBLIC fusecheck_worker fusecheck_core deps::torch
                      "${TORCH_ROOT}/lib/libtorch_python.so")
target_compile_options(python_bindings PUBLIC -fvisibility=hidden)
fusecheck_compile_together(python_bindings)
fusecheck_compile_quickly(python_bindings)

foreach(device IN LISTS FUSECHECK_DEVICES)
  add_library(python_${device} MODULE "${native}/${device}_module.cpp")
  target_link_libraries(python_${device} PRIVATE python_bindings device_${device})
  fusecheck_compile_quickly(python_${device})
  set_target_properties(python_${device} PROPERTIES PREFIX "" OUTPUT_NAME _${device})
  add_dependencies(fusecheck python_${device})
endforeach()

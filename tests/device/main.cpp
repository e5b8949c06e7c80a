// Runs the CUDA programs on whichever runtime this executable links.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("skipped: no usable GPU");
    return 2;
  }
  return RUN_ALL_TESTS();
}

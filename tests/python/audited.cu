// A program for `fusecheck audit`. Its argument chooses a kernel.
#include <cstdlib>

__global__ void reverse(int* data, int mode) {
  __shared__ int tile[64];
  tile[threadIdx.x] = static_cast<int>(threadIdx.x) + 1;
  if (mode != 1) __syncthreads();
  data[threadIdx.x + (mode == 2 ? 1 : 0)] = tile[63 - threadIdx.x];
}

__global__ void spin(const volatile int* data) {
  while (*data == 0) {
  }
}

// Every lane stores the sum. Its own square is not rounded, so the lanes' last bits differ.
__global__ void sum_squares(int* data, int first_distance) {
  __shared__ float total;
  const float value = 1.0F / static_cast<float>(threadIdx.x + 3);
  float sum = fmaf(value, value, __shfl_xor_sync(~0U, value * value, 1));
  for (int distance = first_distance; distance > 1; distance /= 2)
    sum += __shfl_xor_sync(~0U, sum, distance);
  total = sum;
  __syncthreads();
  data[threadIdx.x] = __float_as_int(total);
}

__global__ void mark(int* data) { data[blockIdx.x] = 1; }

// Each block takes a few instructions, and the array has 256 MiB.
int mark_large_array(int blocks) {
  int* data = nullptr;
  cudaMalloc(&data, 1 << 28);
  mark<<<blocks, 1>>>(data);
  return 0;
}

__global__ void churn(unsigned* data) {
  unsigned value = threadIdx.x;
  for (int i = 0; i < 12'000'000; ++i) value = value * value + i;
  data[threadIdx.x] = value;
}

// Each launch takes long, and gives what the one before it gave.
int churn_again(int* data) {
  for (int i = 0; i < 3; ++i) churn<<<1, 32>>>(reinterpret_cast<unsigned*>(data));
  int first = 0;
  return cudaMemcpy(&first, data, sizeof(int), cudaMemcpyDeviceToHost);
}

int main(int /*count*/, char** words) {
  const int mode = static_cast<int>(std::strtol(words[1], nullptr, 10));
  if (mode > 1000) return mark_large_array(mode);
  int* data = nullptr;
  cudaMalloc(&data, 64 * sizeof(int));
  cudaMemset(data, 0, 64 * sizeof(int));
  if (mode == 6) return churn_again(data);
  if (mode == 3) spin<<<1, 1>>>(data);
  if (mode >= 4) sum_squares<<<1, 32>>>(data, mode == 4 ? 16 : 8);
  for (int i = 0; i < 5; ++i) reverse<<<1, 64>>>(data, mode);
  int first = 0;
  cudaMemcpy(&first, data, sizeof(int), cudaMemcpyDeviceToHost);
  return first == 64 || mode != 0 ? 0 : 9;
}

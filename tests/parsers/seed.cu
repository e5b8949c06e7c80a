// A seed with the declarations that the conformance forms lack: calls, variables and jump tables.
#include <cstdio>

__device__ int table[4] = {1, 2, 3, 4};
__device__ int* entry = table;
__constant__ float factor = 2;

__device__ __noinline__ int pick(int i) {
  int local[8];
  for (int k = 0; k < 8; ++k) local[k] = k * i;
  return local[entry[i % 4]];
}

__global__ void seed(float* x) {
  extern __shared__ float tile[];
  tile[threadIdx.x] = x[threadIdx.x] * factor;
  __syncthreads();
  for (unsigned i = 0; i < threadIdx.x % 3; ++i) x[threadIdx.x] += tile[pick(i) % 64];
  if (threadIdx.x == 0) printf("%d %5.2f %s\n", blockIdx.x, x[0], "done");
}

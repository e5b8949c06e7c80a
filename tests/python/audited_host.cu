// A program for `fusecheck audit`, whose faults lie between its launches. Its argument chooses one.
#include <cstdio>
#include <string>

template <int Count>
__global__ void fill(int* y) {
  y[threadIdx.x % Count] = 7;
}
__global__ void add(const int* x, int* y) { y[threadIdx.x] += x[threadIdx.x]; }
__global__ void allocate(int** table) { *table = static_cast<int*>(malloc(128)); }
__global__ void follow(int** table) { (*table)[threadIdx.x] = 1; }

__global__ void copy(const int* x, int* y) {
  for (int i = 0; i < 64; ++i) y[i] = x[i];
}

// Half-way, another launch changes what the repeated one reads.
void repeat(int* x, int* y) {
  for (int i = 0; i < 40; ++i) {
    if (i == 20) add<<<1, 64>>>(y, x);
    copy<<<1, 1>>>(x, y);
  }
  for (int i = 0; i < 40; ++i) add<<<1, 64>>>(x, y);
}

// As benchmarks do, after the results have been read.
void time_it(int* x, int* y) {
  for (int round = 0; round < 3; ++round) {
    void* cache = nullptr;
    cudaMalloc(&cache, 1 << 20);
    for (int i = 0; i < 1000; ++i) {
      cudaMemset(cache, 0, 1 << 20);
      add<<<1, 64>>>(x, y);
      cudaDeviceSynchronize();
    }
    cudaFree(cache);
  }
}

// Adds x to y twice. The second node depends on the first, or on nothing.
void add_in_graph(int* x, int* y, bool has_edge) {
  void* arguments[] = {&x, &y};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(add), 1, 64, 0, arguments};
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t first = nullptr;
  cudaGraphNode_t second = nullptr;
  cudaGraphExec_t runnable = nullptr;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&first, graph, nullptr, 0, &launch);
  cudaGraphAddKernelNode(&second, graph, &first, has_edge ? 1 : 0, &launch);
  cudaGraphInstantiate(&runnable, graph);
  for (int i = 0; i < 3; ++i) cudaGraphLaunch(runnable, nullptr);
}

int main(int /*count*/, char** words) {
  const std::string mode = words[1];
  int* x = nullptr;
  int* y = nullptr;
  cudaStream_t side = nullptr;
  if (cudaMalloc(&x, 64 * sizeof(int)) != cudaSuccess) return 0;
  cudaMalloc(&y, 64 * sizeof(int));
  cudaStreamCreateWithFlags(&side, mode == "streams" ? cudaStreamNonBlocking : 0);
  fill<64><<<1, mode == "unwritten" || mode == "padding" ? 32 : 64>>>(x);
  fill<128><<<1, mode == "overrun" ? 65 : 64>>>(y);
  if (mode == "refused" || mode == "handled") add<<<1, 4096>>>(x, y);
  if (mode == "handled") cudaGetLastError();
  add<<<1, 64, 0, side>>>(x, y);
  if (mode == "spoiled") {
    allocate<<<1, 1>>>(reinterpret_cast<int**>(x));
    follow<<<1, 32>>>(reinterpret_cast<int**>(x));
  }
  if (mode == "repeats") repeat(x, y);
  if (mode == "nodes" || mode == "no_edge") add_in_graph(x, y, mode == "nodes");
  if (mode == "timed_first") time_it(x, y);
  int host[64];
  cudaDeviceSynchronize();
  cudaMemcpy(host, y, (mode == "padding" ? 32 : 64) * sizeof(int), cudaMemcpyDeviceToHost);
  std::printf("it gives %d\n", host[0]);
  if (mode.find("timed_last") == 0) time_it(x, y);
  cudaFree(x);
  if (mode == "timed_last_and_freed") add<<<1, 64>>>(x, y);
}

// A program for `fusecheck audit`, whose host code shares memory with a stream. Its first argument
// chooses how. With a second one, it does not wait where it must.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

extern "C" int cublasCreate_v2(void**);
extern "C" int cublasSgemm_v2(void*, int, int, int, int, int, const float*, const float*, int,
                              const float*, int, const float*, float*, int);

constexpr int kCount = 5000;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void count(int* y) {
  for (int i = threadIdx.x; i < kCount; i += blockDim.x) y[i] = i;
}

// Each piece is written out while the next, which shares a page with it, is on its way.
bool write_in_pieces(int* host, const int* device, int piece) {
  const int file = open("pieces", O_WRONLY | O_CREAT, 0600);
  const ssize_t bytes = piece * sizeof(int);
  for (int at = 0; at + piece <= kCount; at += piece) {
    cudaMemcpyAsync(host + at, device + at, bytes, cudaMemcpyDeviceToHost);
    if (at > 0 && write(file, host + at - piece, bytes) != bytes) return false;
    cudaStreamSynchronize(nullptr);
  }
  return true;
}

int multiply() {
  void* handle = nullptr;
  float* x = nullptr;
  const float one = 1;
  cudaMalloc(&x, 2 * sizeof(float));
  cudaMemset(x, 0, 2 * sizeof(float));
  cublasCreate_v2(&handle);
  return cublasSgemm_v2(handle, 0, 0, 1, 1, 1, &one, x, 1, x, 1, &one, x + 1, 1);
}

int main(int words, char** word) {
  const std::string mode = word[1];
  if (mode == "product") return multiply();
  const auto wait = [&] { return words > 2 ? cudaSuccess : cudaStreamSynchronize(nullptr); };
  int* device = nullptr;
  int* host = nullptr;
  cudaMalloc(&device, kBytes);
  mode == "managed" ? cudaMallocManaged(&host, kBytes) : cudaMallocHost(&host, kBytes);
  count<<<1, 128>>>(mode == "managed" ? host : device);
  if (mode == "pieces")
    return write_in_pieces(host, device, 100) && write_in_pieces(host, device, 1500) ? 0 : 9;
  if (mode == "read" || mode == "crash")
    cudaMemcpyAsync(host, device, kBytes, cudaMemcpyDeviceToHost);
  if (mode == "crash") return *device;
  if (mode == "slot") cudaMemcpyAsync(host + kCount - 1, device, 4, cudaMemcpyDeviceToHost);
  if (mode == "beside") cudaMemcpyAsync(host + kCount - 2, device, 4, cudaMemcpyDeviceToHost);
  if (mode == "reuse") cudaMemcpyAsync(device, host, kBytes, cudaMemcpyHostToDevice);
  if (mode == "filled") cudaMemset(host, 0, kBytes);
  if (mode == "copied") cudaMemcpyAsync(host, host + kCount / 2, kBytes / 2, cudaMemcpyHostToHost);
  wait();
  if (mode == "reuse") {
    ++host[kCount - 1];
    return cudaDeviceSynchronize();
  }
  std::printf("it gives %d\n", host[mode == "copied" ? 0 : kCount - 1]);
}

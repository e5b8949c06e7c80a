// Runs twins with no harness, for compute-sanitizer: `twins NAME`, `twins NAME/KIND`, or no
// argument for all the correct ones.
#include <cuda_runtime_api.h>

#include <array>
#include <string>

#include "tests/sanitizer/twins.h"

int main(int argc, char** argv) {
  const std::string wanted = argc > 1 ? argv[1] : "";
  constexpr size_t bytes = twins::kCount * sizeof(float);
  for (const twins::Twin& twin : twins::all()) {
    if (!wanted.empty() && wanted.substr(0, wanted.find('/')) != twin.name) continue;
    std::array<void*, 3> memory{};
    for (void*& buffer : memory) cudaMalloc(&buffer, bytes);
    std::array<float, twins::kCount> x{};
    for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i + 1);
    cudaMemcpy(memory[0], x.data(), bytes, cudaMemcpyHostToDevice);
    twin.launch(wanted.find('/') != std::string::npos,
                {static_cast<float*>(memory[0]), static_cast<float*>(memory[1]),
                 static_cast<float*>(memory[2])},
                nullptr);
    if (cudaMemcpy(x.data(), memory[1], bytes, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
  }
  return 0;
}

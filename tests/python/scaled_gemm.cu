// The built-in fp8 product with a fault: a stage is handed back before its wgmma is waited for.
#include "kernels/scaled_gemm/scaled_gemm.cuh"

using namespace kernels;

struct FreesEarly {
  __device__ static void finish_stage(scaled::Parts& parts, hopper::Barrier& empty, bool leads) {
    if (leads) empty.arrive();
    for (hopper::Sums& part : parts) part.wait();
  }
};

extern "C" void run(const uint8_t* a, const uint8_t* b, const float* a_scale, const float* b_scale,
                    float* c, void* stream, int rows, int columns, int depth, bool frees_early) {
  const ScaledGemmLaunch launch{Element::float32,    a, b, a_scale, b_scale, c, rows, columns,
                                depth / kScaledDepth};
  if (frees_early) return launch_with<FreesEarly>(launch, stream);
  launch_with<ScaledGemmSteps>(launch, stream);
}

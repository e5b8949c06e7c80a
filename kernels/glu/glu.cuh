// The kernels of SwiGLU and GeGLU.
#pragma once

#include "kernels/common/device.cuh"
#include "kernels/glu/launch.h"

namespace kernels {

struct GluSteps {
  __device__ static int64_t start_of(int64_t row, int64_t pitch) { return row * pitch; }
};

// A block for each row.
template <class T, class Steps>
__global__ void glu(const GluLaunch a) {
  constexpr float linear = 1.5957691216F;  // 2 sqrt(2 / pi)
  constexpr float cubic = 0.044715F * linear;
  const auto row = [](const View& view) {
    return Row<T>{static_cast<T*>(view.data) + Steps::start_of(blockIdx.x, view.strides[2]),
                  view.strides[3]};
  };
  for_each(a.gate.sizes[3], [&](int64_t i) {
    const float gate = row(a.gate).get(i);
    const float up = row(a.up).get(i);
    const float open = sigmoid(a.gelu ? gate * (linear + cubic * gate * gate) : gate);
    if (a.dgate.data == nullptr) return row(a.y).set(i, gate * open * up);
    const float dy = row(a.y).get(i);
    const float bend = gate * (open * (1 - open));
    row(a.dgate).set(
        i, (open + (a.gelu ? bend * linear + bend * 3 * cubic * gate * gate : bend)) * (dy * up));
    row(a.dup).set(i, dy * (gate * open));
  });
}

template <class Steps, class T>
void enqueue(const GluLaunch& a, Steps /*steps*/, T /*value*/, cudaStream_t stream) {
  glu<T, Steps><<<row_count(a.gate), threads_for(a.gate.sizes[3]), 0, stream>>>(a);
}

}  // namespace kernels

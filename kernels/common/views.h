// Strided tensors as device code sees them. Nothing here needs LibTorch, so nvcc never parses it.
#pragma once

#include <cstdint>

namespace kernels {

enum class Element : uint8_t { float32, float16, bfloat16 };

// Up to four dimensions, padded in front with dimensions of size 1. `data` is null for None.
struct View {
  void* data = nullptr;
  int64_t sizes[4] = {1, 1, 1, 1};  // NOLINT(modernize-avoid-c-arrays): read in device code
  int64_t strides[4] = {};          // NOLINT(modernize-avoid-c-arrays)
  int element_bytes = 0;
};

constexpr int kVectorWidth = 4;

// Whether every row can be read in aligned vectors. The stride of a dimension of size 1 is never
// used, so it does not count.
inline bool is_vectorisable(const View& view) {
  if (view.data == nullptr) return true;
  bool aligned =
      reinterpret_cast<uintptr_t>(view.data) % (uintptr_t{kVectorWidth} * view.element_bytes) == 0;
  for (int dim = 0; dim < 3; ++dim) {
    aligned = aligned && (view.sizes[dim] == 1 || view.strides[dim] % kVectorWidth == 0);
  }
  return aligned && view.strides[3] == 1 && view.sizes[3] % kVectorWidth == 0;
}

template <class... Views>
bool are_vectorisable(const Views&... views) {
  return (is_vectorisable(views) && ...);
}

// Launches an operation's kernels. `Steps` holds the few steps of their code that a specimen
// replaces.
template <class Steps, class Arguments>
void launch_with(const Arguments& arguments, void* stream);
struct NoSteps {};

inline int64_t row_count(const View& view) { return view.sizes[0] * view.sizes[1] * view.sizes[2]; }

}  // namespace kernels

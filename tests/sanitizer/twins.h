// Small kernels that each reverse 256 floats, with a fault and without it.
#pragma once

#include <vector>

namespace twins {

constexpr int kCount = 256;

// `scratch` is as long as x and y, and nobody has written it.
struct Buffers {
  const float* x;
  float* y;
  float* scratch;
};

struct Twin {
  const char* name;
  const char* kind;  // of the fault; empty if both twins are correct
  void (*launch)(bool faulty, Buffers buffers, void* stream);
};

std::vector<Twin> all();

}  // namespace twins

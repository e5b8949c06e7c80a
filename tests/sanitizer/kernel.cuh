// How a twin is written.
#pragma once

#include "tests/sanitizer/twins.h"

// Defines a kernel in which `t` is the thread's index in the grid.
#define KERNEL(name)                                                                 \
  template <bool Faulty>                                                             \
  __device__ void name##_body(const float* x, float* y, float* scratch, int t);      \
  template <bool Faulty>                                                             \
  __global__ void name(Buffers b) {                                                  \
    name##_body<Faulty>(b.x, b.y, b.scratch, blockIdx.x * blockDim.x + threadIdx.x); \
  }                                                                                  \
  template <bool Faulty>                                                             \
  __device__ void name##_body(const float* x, float* y, float* scratch, int t)

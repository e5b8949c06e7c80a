// The matrix products of cuBLAS and cuBLASLt, which have no PTX and are computed on the CPU.
#pragma once

#include <library_types.h>

#include "harness/emulator/runtime/errors.h"

namespace fusecheck::emulator {

// A batch of matrices in device memory. Strides count elements.
struct Matrices {
  const void* start = nullptr;
  int type = CUDA_R_32F;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 1;
  int64_t column_stride = 0;
  int64_t batch_stride = 0;
  bool listed = false;  // `start` is an array of pointers

  Matrices turned_if(bool turns) const;
};

enum class Activation : uint8_t { none, relu, gelu };

// d = activation(alpha a b + beta c + bias)
struct BlasProduct {
  const char* function = "";
  Matrices a, b, c, d;
  int64_t batches = 1;
  int scale_type = CUDA_R_32F;  // of alpha and beta
  const void* alpha = nullptr;
  const void* beta = nullptr;
  Matrices bias;               // a column, if it has a start
  Matrices before_activation;  // is stored too, if it has a start
  Activation activation = Activation::none;
};

// Checks each matrix against its allocation. Gives a cublasStatus_t.
int multiply(const BlasProduct& product, cudaStream_t stream);

constexpr int kBlasInvalidValue = 7;
constexpr int kBlasFailure = 13;
constexpr int kBlasUnsupported = 15;

}  // namespace fusecheck::emulator

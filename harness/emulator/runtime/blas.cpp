// cuBLAS's handles, copies and real products. Its header is no part of the runtime's package, so
// its enumerations are plain integers here.
#include "harness/emulator/runtime/products.h"

using namespace fusecheck::emulator;

namespace {

struct BlasHandle {
  cudaStream_t stream = nullptr;
  int math_mode = 0;
  int pointer_mode = 0;
};

// As cuBLAS is given one operand.
struct BlasOperand {
  const void* start;
  int type;
  int leading;
  long long stride = 0;
};

struct GemmShape {
  int turns_a, turns_b, m, n, k;
  int batches = 1;
  bool listed = false;
};

// Of a cublasComputeType_t, or of the cudaDataType that older code passes.
int scale_type_of(int compute) {
  if (compute == 64 || compute == 65) return CUDA_R_16F;
  if (compute == 70 || compute == 71) return CUDA_R_64F;
  if (compute == 72 || compute == 73) return CUDA_R_32I;
  return compute < 64 ? compute : CUDA_R_32F;
}

int gemm(const char* function, const BlasHandle* handle, GemmShape shape, const void* alpha,
         BlasOperand a, BlasOperand b, const void* beta, BlasOperand c, int compute) {
  if (handle == nullptr) return 1;
  const auto matrices = [&](const BlasOperand& given, int rows, int columns, bool turns) {
    return Matrices{given.start, given.type,    turns ? columns : rows, turns ? rows : columns,
                    1,           given.leading, given.stride,           shape.listed}
        .turned_if(turns);
  };
  const Matrices result = matrices(c, shape.m, shape.n, false);
  return multiply({function, matrices(a, shape.m, shape.k, shape.turns_a != 0),
                   matrices(b, shape.k, shape.n, shape.turns_b != 0), result, result, shape.batches,
                   scale_type_of(compute), alpha, beta},
                  handle->stream);
}

int copy_matrix(int rows, int columns, int size, const void* from, int from_leading, void* to,
                int to_leading) {
  const auto bytes = [&](int count) { return static_cast<size_t>(count) * size; };
  return cudaMemcpy2D(to, bytes(to_leading), from, bytes(from_leading), bytes(rows), columns,
                      cudaMemcpyDefault) == cudaSuccess
             ? 0
             : kBlasFailure;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#define TYPED_GEMMS(letter, suffix, type)                                                          \
  int cublas##letter##gemm##suffix(BlasHandle* handle, int turns_a, int turns_b, int m, int n,     \
                                   int k, const void* alpha, const void* a, int lda,               \
                                   const void* b, int ldb, const void* beta, void* c, int ldc) {   \
    return gemm(__func__, handle, {turns_a, turns_b, m, n, k}, alpha, {a, type, lda},              \
                {b, type, ldb}, beta, {c, type, ldc}, type);                                       \
  }                                                                                                \
  int cublas##letter##gemmBatched(BlasHandle* handle, int turns_a, int turns_b, int m, int n,      \
                                  int k, const void* alpha, const void* a, int lda, const void* b, \
                                  int ldb, const void* beta, void* c, int ldc, int batches) {      \
    return gemm(__func__, handle, {turns_a, turns_b, m, n, k, batches, true}, alpha,               \
                {a, type, lda}, {b, type, ldb}, beta, {c, type, ldc}, type);                       \
  }                                                                                                \
  int cublas##letter##gemmStridedBatched(                                                          \
      BlasHandle* handle, int turns_a, int turns_b, int m, int n, int k, const void* alpha,        \
      const void* a, int lda, long long step_a, const void* b, int ldb, long long step_b,          \
      const void* beta, void* c, int ldc, long long step_c, int batches) {                         \
    return gemm(__func__, handle, {turns_a, turns_b, m, n, k, batches}, alpha,                     \
                {a, type, lda, step_a}, {b, type, ldb, step_b}, beta, {c, type, ldc, step_c},      \
                type);                                                                             \
  }

extern "C" {

int cublasCreate_v2(BlasHandle** handle) {
  *handle = new BlasHandle;
  return 0;
}
int cublasDestroy_v2(BlasHandle* handle) {
  delete handle;
  return 0;
}
int cublasSetStream_v2(BlasHandle* handle, cudaStream_t stream) {
  handle->stream = stream;
  return 0;
}
int cublasGetStream_v2(BlasHandle* handle, cudaStream_t* stream) {
  *stream = handle->stream;
  return 0;
}
int cublasSetMathMode(BlasHandle* handle, int mode) {
  handle->math_mode = mode;
  return 0;
}
int cublasGetMathMode(BlasHandle* handle, int* mode) {
  *mode = handle->math_mode;
  return 0;
}
int cublasSetPointerMode_v2(BlasHandle* handle, int mode) {
  handle->pointer_mode = mode;
  return 0;
}
int cublasGetPointerMode_v2(BlasHandle* handle, int* mode) {
  *mode = handle->pointer_mode;
  return 0;
}
int cublasGetVersion_v2(BlasHandle* /*handle*/, int* version) {
  *version = CUDART_VERSION * 10;
  return 0;
}
const char* cublasGetStatusName(int status) {
  switch (status) {
    case 0: return "CUBLAS_STATUS_SUCCESS";
    case kBlasInvalidValue: return "CUBLAS_STATUS_INVALID_VALUE";
    case kBlasFailure: return "CUBLAS_STATUS_EXECUTION_FAILED";
    default: return "CUBLAS_STATUS_NOT_SUPPORTED";
  }
}
const char* cublasGetStatusString(int status) { return cublasGetStatusName(status); }

// Of PyTorch's stable ABI.
int32_t torch_get_current_cuda_blas_handle(BlasHandle** handle) {
  thread_local BlasHandle own;
  own.stream = static_cast<cudaStream_t>(current_stream());
  *handle = &own;
  return 0;
}

int cublasSetMatrix(int rows, int columns, int size, const void* from, int from_leading, void* to,
                    int to_leading) {
  return copy_matrix(rows, columns, size, from, from_leading, to, to_leading);
}
int cublasGetMatrix(int rows, int columns, int size, const void* from, int from_leading, void* to,
                    int to_leading) {
  return copy_matrix(rows, columns, size, from, from_leading, to, to_leading);
}
int cublasSetVector(int count, int size, const void* from, int from_step, void* to, int to_step) {
  return copy_matrix(1, count, size, from, from_step, to, to_step);
}
int cublasGetVector(int count, int size, const void* from, int from_step, void* to, int to_step) {
  return copy_matrix(1, count, size, from, from_step, to, to_step);
}

TYPED_GEMMS(S, _v2, CUDA_R_32F)
TYPED_GEMMS(D, _v2, CUDA_R_64F)
TYPED_GEMMS(H, , CUDA_R_16F)

int cublasGemmEx(BlasHandle* handle, int turns_a, int turns_b, int m, int n, int k,
                 const void* alpha, const void* a, int type_a, int lda, const void* b, int type_b,
                 int ldb, const void* beta, void* c, int type_c, int ldc, int compute,
                 int /*algorithm*/) {
  return gemm(__func__, handle, {turns_a, turns_b, m, n, k}, alpha, {a, type_a, lda},
              {b, type_b, ldb}, beta, {c, type_c, ldc}, compute);
}
int cublasGemmBatchedEx(BlasHandle* handle, int turns_a, int turns_b, int m, int n, int k,
                        const void* alpha, const void* a, int type_a, int lda, const void* b,
                        int type_b, int ldb, const void* beta, void* c, int type_c, int ldc,
                        int batches, int compute, int /*algorithm*/) {
  return gemm(__func__, handle, {turns_a, turns_b, m, n, k, batches, true}, alpha, {a, type_a, lda},
              {b, type_b, ldb}, beta, {c, type_c, ldc}, compute);
}
int cublasGemmStridedBatchedEx(BlasHandle* handle, int turns_a, int turns_b, int m, int n, int k,
                               const void* alpha, const void* a, int type_a, int lda,
                               long long step_a, const void* b, int type_b, int ldb,
                               long long step_b, const void* beta, void* c, int type_c, int ldc,
                               long long step_c, int batches, int compute, int /*algorithm*/) {
  return gemm(__func__, handle, {turns_a, turns_b, m, n, k, batches}, alpha,
              {a, type_a, lda, step_a}, {b, type_b, ldb, step_b}, beta, {c, type_c, ldc, step_c},
              compute);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

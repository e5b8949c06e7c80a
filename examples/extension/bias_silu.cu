// y = silu(x + bias), for rows of x with any strides.
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>

template <class T>
__global__ void bias_silu_kernel(const T* x, const T* bias, T* y, int64_t width, int64_t row_stride,
                                 int64_t column_stride) {
  const int64_t row = blockIdx.x;
  for (int64_t column = threadIdx.x; column < width; column += blockDim.x) {
    const float sum = static_cast<float>(x[row * row_stride + column * column_stride]) +
                      static_cast<float>(bias[column]);
    y[row * width + column] = static_cast<T>(sum / (1 + expf(-sum)));
  }
}

at::Tensor bias_silu(const at::Tensor& x, const at::Tensor& bias) {
  TORCH_CHECK(x.is_cuda() && x.dim() == 2, "x must be a CUDA matrix");
  TORCH_CHECK(bias.is_contiguous() && bias.numel() == x.size(1),
              "bias must be dense, and as wide as x");
  const c10::cuda::CUDAGuard guard(x.device());
  at::Tensor y = at::empty(x.sizes(), x.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "bias_silu", [&] {
    bias_silu_kernel<<<x.size(0), 128, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.const_data_ptr<scalar_t>(), bias.const_data_ptr<scalar_t>(), y.data_ptr<scalar_t>(),
        x.size(1), x.stride(0), x.stride(1));
    C10_CUDA_KERNEL_LAUNCH_CHECK();
  });
  return y;
}

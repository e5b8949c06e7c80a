// The kernel's wrapper, and the line that makes it a target.
#include <ATen/ATen.h>
#include <c10/cuda/CUDAStream.h>
#include <fusecheck/target.h>

void launch_row_sum(const float* x, float* sums, const int64_t* sizes, const int64_t* strides,
                    cudaStream_t stream);

static at::Tensor row_sum(const at::Tensor& x) {
  at::Tensor sums = at::empty({x.size(0)}, x.options());
  launch_row_sum(x.data_ptr<float>(), sums.data_ptr<float>(), x.sizes().data(), x.strides().data(),
                 c10::cuda::getCurrentCUDAStream());
  return sums;
}

FUSECHECK_TARGET("row_sum", row_sum, [](const at::Tensor& x) { return x.sum(1); }, "x[N, D]",
                 {.dtypes = {at::kFloat}, .backward = false});

"""Kernels that load_inline builds, with ATen and with the stable ABI, each right and faulty."""

import fusecheck
import torch
from torch.utils.cpp_extension import load_inline

KERNEL = """
__global__ void add_one(const float* x, float* y, long count, bool wrong) {
  long i = blockIdx.x * 64L + threadIdx.x;
  if (i < count + wrong) y[i] = x[i] + 1;
}
"""
ATEN = """
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGraphsUtils.cuh>
#include <torch/library.h>
KERNEL
__global__ void check_offset(at::PhiloxCudaState first, at::PhiloxCudaState second) {
  using at::cuda::philox::unpack;
  if (std::get<1>(unpack(second)) != std::get<1>(unpack(first)) + 8) __trap();
}
void on_another_stream(const at::Tensor& x, at::Tensor y, bool wrong) {
  at::cuda::assertNotCapturing("on_another_stream");
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      std::nullopt, at::cuda::detail::getDefaultCUDAGenerator());
  const at::PhiloxCudaState first = generator->philox_cuda_state(5);
  const auto other = at::cuda::getStreamFromPool();
  at::cuda::CUDAEvent ready, done;
  ready.record();
  if (!wrong) ready.block(other);
  check_offset<<<1, 1, 0, other>>>(first, generator->philox_cuda_state(4));
  add_one<<<x.numel() / 64 + 1, 64, 0, other>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.numel(), false);
  done.record(other);
  done.block(at::cuda::getCurrentCUDAStream());
}
TORCH_LIBRARY(built, m) {
  m.def("aten(Tensor x, Tensor(a!) y, bool wrong) -> ()", on_another_stream);
}
"""
STABLE = """
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>
KERNEL
void run(torch::stable::Tensor x, torch::stable::Tensor y, bool wrong) {
  void* stream = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(x.get_device_index(), &stream));
  add_one<<<x.numel() / 64 + 1, 64, 0, (cudaStream_t)stream>>>(
      (float*)x.data_ptr(), (float*)y.data_ptr(), x.numel(), wrong);
}
STABLE_TORCH_LIBRARY_FRAGMENT(built, m) {
  m.def("stable(Tensor x, Tensor(a!) y, bool wrong) -> ()");
}
STABLE_TORCH_LIBRARY_IMPL(built, CUDA, m) { m.impl("stable", TORCH_BOX(&run)); }
"""
load_inline(
    "built",
    "",
    cuda_sources=[ATEN.replace("KERNEL", KERNEL), STABLE.replace("KERNEL", "")],
    extra_cuda_cflags=["-DUSE_CUDA"],
    is_python_module=False,
    no_implicit_headers=True,
)


def target(name, wrong):
    def kernel(x):
        y = torch.empty_like(x)
        getattr(torch.ops.built, name)(x, y, wrong)
        return y

    options = dict(dtypes="float32", layouts="dense", backward=False, skip="unvalidated")
    return fusecheck.Target(name + "/wrong" * wrong, kernel, lambda x: x + 1, "x[N]", **options)


targets = [target(name, wrong) for name in ("aten", "stable") for wrong in (False, True)]

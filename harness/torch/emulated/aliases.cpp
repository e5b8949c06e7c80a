#include "harness/torch/emulated/aliases.h"

#include "harness/emulator/machine.h"

namespace fusecheck {
namespace {

constexpr c10::DispatchKeySet kCpu(c10::DispatchKey::CPU);

// A tensor with the geometry of `model` over another storage.
at::Tensor view_like(const at::Tensor& model, c10::DataPtr data, c10::DispatchKeySet keys) {
  c10::Allocator* allocator = c10::GetAllocator(data.device().type());
  c10::Storage storage(c10::Storage::use_byte_size_t(), model.storage().nbytes(), std::move(data),
                       allocator, /*resizable=*/true);
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(),
                                                      model.storage_offset());
  tensor._set_neg(model.is_neg());
  tensor._set_conj(model.is_conj());
  return tensor;
}

}  // namespace

at::Tensor without_ownership(const at::Tensor& tensor) {
  if (!tensor.is_cuda()) return tensor;
  return view_like(tensor, {tensor.storage().mutable_data(), tensor.device()}, kCuda);
}

at::Tensor as_cpu(const at::Tensor& tensor) {
  if (!tensor.is_cuda()) return tensor;
  if (emulator::machine().is_on_real_gpu(std::bit_cast<uint64_t>(tensor.storage().data()))) {
    emulator::machine().report({emulator::FaultKind::unsupported, emulator::Machine::kOnRealGpu});
    TORCH_CHECK(false, "the emulator does not support ", emulator::Machine::kOnRealGpu);
  }
  return view_like(
      tensor, {emulator::host_view(tensor.storage().mutable_data()), c10::Device(c10::kCPU)}, kCpu);
}

at::Tensor copy_to_device(const at::Tensor& tensor) {
  const size_t bytes = tensor.storage().nbytes();
  c10::DataPtr data = c10::GetAllocator(c10::kCUDA)->allocate(bytes);
  if (bytes != 0)
    std::memcpy(emulator::host_view(data.mutable_get()), tensor.storage().data(), bytes);
  emulator::machine().note_host_write(data.get());
  return view_like(tensor, std::move(data), kCuda);
}

}  // namespace fusecheck

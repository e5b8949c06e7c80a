// ATen operations on emulated CUDA tensors: each runs its CPU kernel on the same bytes.
#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/Copy.h>
#include <torch/library.h>

#include "harness/common/names.h"
#include "harness/emulator/machine.h"
#include "harness/torch/boxed.h"
#include "harness/torch/emulated/aliases.h"
#include "harness/torch/emulated/cuda_rules.h"
#include "harness/torch/emulated/dry_operators.h"
#include "harness/torch/emulated/emulated_torch.h"
#include "harness/torch/emulated/fused_attention.h"
#include "harness/torch/emulated/recorded_operators.h"

namespace fusecheck {
namespace {

// An `out` argument may have been resized, and so have moved.
void write_back(const at::Tensor& original, const at::Tensor& alias) {
  if (!original.defined() || !original.is_cuda()) return;
  emulator::machine().note_host_write(original.storage().data());
  if (emulator::host_view(original.storage().data()) != alias.storage().data()) {
    original.unsafeGetTensorImpl()->set_storage_keep_dtype(copy_to_device(alias).storage());
  } else if (original.sizes() == alias.sizes() && original.strides() == alias.strides()) {
    return;
  }
  original.unsafeGetTensorImpl()->set_sizes_and_strides(alias.sizes(), alias.strides(),
                                                        alias.storage_offset());
}

void call_cpu_kernel(const c10::OperatorHandle& op, c10::Stack* stack) {
  try {
    call_as_cuda_does(op, stack);
  } catch (const c10::NotImplementedError&) {
    emulator::machine().report({emulator::FaultKind::unsupported,
                                "the operator " + op.schema().name() + " with these arguments"});
    throw;
  }
}

void add_tensor(emulator::Footprint& footprint, const at::Tensor& tensor, bool writes) {
  if (tensor.numel() == 0 || !(tensor.is_cuda() || (tensor.dim() > 0 && tensor.is_pinned())))
    return;
  const auto* start = static_cast<const std::byte*>(tensor.const_data_ptr());
  const size_t size = tensor.itemsize();
  const size_t extent = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), size);
  const bool dense = tensor.is_non_overlapping_and_dense();
  emulator::machine().add_to(footprint, start, dense ? extent : size, writes);
  if (!dense) emulator::machine().add_to(footprint, start + extent - size, size, writes);
}

// A copy between the host and the device, unless it was told not to and can do without.
bool copy_waits(std::span<const c10::IValue> arguments) {
  const at::Tensor& to = arguments[0].toTensor();
  return !(to.is_cuda() && arguments[1].toTensor().is_cuda()) &&
         !(arguments[2].toBool() && (to.is_cuda() || to.is_pinned()));
}

// An operation that gives the host something, if only a size, waits for its stream.
void note_work(const c10::OperatorHandle& op, const emulator::Footprint& footprint,
               std::span<const c10::IValue> results, bool waits) {
  const auto stream = std::bit_cast<uintptr_t>(emulator::current_stream());
  emulator::machine().note_work(stream, op.schema().name(), footprint);
  // These may be a cudaMemcpy or a cudaMemset.
  if (!contains(std::array{"aten::copy_", "aten::zero_"}, op.schema().name()))
    emulator::machine().streams.note_operator(stream);
  const auto is_on_host = [](const c10::IValue& result) {
    return result.isScalar() ||
           (result.isTensor() && result.toTensor().defined() && !result.toTensor().is_cuda());
  };
  if (op.schema().name() != "aten::copy_")
    waits = op.hasTag(at::Tag::dynamic_output_shape) || std::ranges::any_of(results, is_on_host);
  if (!waits) return;
  emulator::machine().synchronize_stream(stream);
  if (sync_debug_level() == 1) {
    TORCH_WARN("called a synchronizing CUDA operation");
  }
  TORCH_CHECK(sync_debug_level() < 2, "called a synchronizing CUDA operation");
}

// Of the current streams of two devices, the first waits for the second.
void join_devices(int waiter, int other) {
  static const char event = 0;
  const auto stream_of = [](int device) {
    const emulator::WithOrdinal current(device);
    return emulator::StreamHandles::distinct(std::bit_cast<uintptr_t>(emulator::current_stream()));
  };
  emulator::machine().record_event(std::bit_cast<uintptr_t>(&event), stream_of(other));
  emulator::machine().wait_for_event(stream_of(waiter), std::bit_cast<uintptr_t>(&event));
}

// PyTorch orders a copy between devices with the current streams of both, before and after it.
std::optional<int> other_device_among(std::span<const c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().is_cuda() &&
        argument.toTensor().get_device() != emulator::current_ordinal())
      return argument.toTensor().get_device();
  }
  return std::nullopt;
}

void run_on_cpu(const c10::OperatorHandle& op, c10::Stack* stack) {
  if (emulator::machine().profile.dry && skip_if_large(op, *stack)) return;
  const c10::FunctionSchema& schema = op.schema();
  const std::span arguments = last(*stack, schema.arguments().size());
  const c10::DeviceGuard guard(one_device_of(schema, arguments));
  const std::scoped_lock lock(emulator::machine().mutex);
  if (emulator::machine().is_recording(std::bit_cast<uintptr_t>(emulator::current_stream())))
    return record_operator(op, stack, run_on_cpu);
  const emulator::Streams::OnDevice working(emulator::machine().streams);
  const bool waits = schema.name() == "aten::copy_" && copy_waits(arguments);
  const std::optional<int> peer = other_device_among(arguments);
  if (peer) join_devices(emulator::current_ordinal(), *peer);
  // An operator that takes indices touches only some of a tensor.
  const bool is_selective =
      std::ranges::any_of(schema.arguments(), [](const c10::Argument& argument) {
        return argument.name().starts_with("ind") || argument.name() == "mask";
      });
  std::optional<DefaultDraws> draws;
  if (op.hasTag(at::Tag::nondeterministic_seeded) &&
      std::ranges::none_of(arguments, &c10::IValue::isGenerator))
    draws.emplace();
  emulator::Footprint footprint;
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].isDevice()) arguments[i] = c10::Device(c10::kCPU);
    if (arguments[i].isGenerator()) arguments[i] = draw_on_cpu(arguments[i].toGenerator());
    map_tensors(arguments[i], [&](const at::Tensor& tensor) {
      if (!is_selective || i > 0) add_tensor(footprint, tensor, is_written(schema.arguments()[i]));
      at::Tensor alias = as_cpu(tensor);
      if (is_written(schema.arguments()[i])) written.emplace_back(tensor, alias);
      return alias;
    });
  }
  call_cpu_kernel(op, stack);
  for (const auto& [original, alias] : written) write_back(original, alias);
  for (c10::IValue& result : last(*stack, schema.returns().size())) {
    map_tensors(result, [&](const at::Tensor& tensor) {
      for (const auto& [original, alias] : written) {
        if (alias.is_same(tensor)) return original;
      }
      at::Tensor made = copy_to_device(tensor);
      add_tensor(footprint, made, true);
      return made;
    });
  }
  note_work(op, footprint, last(*stack, schema.returns().size()), waits);
  if (peer) join_devices(*peer, emulator::current_ordinal());
}

// These have one kernel for all devices, which picks routines that only a real GPU has.
constexpr std::array kChooseByDevice{"aten::copy_", "aten::convolution",
                                     "aten::convolution_backward"};

// The others are made of further operators. In a CPU build, those that only CUDA has lack a kernel.
bool needs_own_kernel(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CPU) ||
         op.hasKernelForDispatchKey(c10::DispatchKey::CUDA) ||
         !op.hasComputedKernelForDispatchKey(c10::DispatchKey::CUDA);
}

// The CPU kernels of these only rearrange metadata, or go through the storage's own allocator.
bool ignores_device(const c10::FunctionSchema& schema) {
  return returns_view(schema) ||
         contains(std::array{"aten::set_", "aten::is_set_to"}, schema.name());
}

// The CPU's kernel would copy the old bytes through their device pointer.
void resize(const c10::OperatorHandle& op, c10::Stack* stack) {
  const std::span arguments = last(*stack, 3);
  const at::Tensor& tensor = arguments[0].toTensor();
  const c10::DeviceGuard guard(tensor.device());
  const std::vector<int64_t> sizes = arguments[1].toIntVector();
  const c10::Storage& storage = tensor.storage();
  const size_t bytes =
      at::detail::computeStorageNbytesContiguous(sizes, tensor.itemsize(), tensor.storage_offset());
  if (bytes > storage.nbytes() && storage.nbytes() > 0 && storage.resizable() &&
      tensor.sizes() != sizes) {
    c10::Allocator* allocator = c10::GetAllocator(c10::kCUDA);
    c10::DataPtr larger = allocator->allocate(bytes);
    allocator->copy_data(larger.mutable_get(), storage.data(), storage.nbytes());
    emulator::machine().note_host_write(larger.get());
    storage.set_data_ptr_noswap(std::move(larger));
    storage.set_nbytes(bytes);
  }
  call_cpu_kernel(op, stack);
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                 std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                 std::optional<bool> /*pinned*/, std::optional<c10::MemoryFormat> format) {
  const c10::DeviceGuard guard(device.value_or(c10::kCUDA));
  return at::detail::empty_generic(sizes, c10::GetAllocator(c10::kCUDA), kCuda,
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                         std::optional<c10::ScalarType> dtype,
                         std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                         std::optional<bool> /*pinned*/) {
  const c10::DeviceGuard guard(device.value_or(c10::kCUDA));
  return at::detail::empty_strided_generic(sizes, strides, c10::GetAllocator(c10::kCUDA), kCuda,
                                           c10::dtype_or_default(dtype));
}

// These work on a nested tensor's buffer through other operators, and so serve any device.
void run_nested_as_on_cpu(const c10::OperatorHandle& op, c10::Stack* stack) {
  op.callBoxedForDispatchKey(c10::DispatchKey::NestedTensorCPU, *stack);
}

class Silence : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

int& sync_debug_level() {
  static int level = 0;
  return level;
}

void emulate_copy_routine() {
  at::native::copy_stub.set_cuda_dispatch_ptr([](at::TensorIterator& tensors, bool non_blocking) {
    c10::Stack stack{tensors.tensor(0), tensors.tensor(1), non_blocking};
    run_on_cpu(c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", ""), &stack);
  });
}

Installation emulate_operators() {
  Silence silence;  // about overriding libtorch_cuda's kernels
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  auto library = std::make_shared<torch::Library>(torch::Library::IMPL, "aten",
                                                  c10::DispatchKey::CUDA, __FILE__, __LINE__);
  auto with_autograd = std::make_shared<torch::Library>(
      torch::Library::IMPL, "aten", c10::DispatchKey::AutogradCUDA, __FILE__, __LINE__);
  auto nested = std::make_shared<torch::Library>(
      torch::Library::IMPL, "aten", c10::DispatchKey::NestedTensorCUDA, __FILE__, __LINE__);
  for (const c10::OperatorHandle& op : aten_operators()) {
    const std::string name = c10::toString(op.operator_name());
    if (op.hasKernelForDispatchKey(c10::DispatchKey::NestedTensorCPU))
      nested->impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<run_nested_as_on_cpu>());
    if (name == "aten::empty.memory_format") {
      library->impl(name.c_str(), TORCH_FN(empty));
    } else if (name == "aten::empty_strided") {
      library->impl(name.c_str(), TORCH_FN(empty_strided));
    } else if (name == "aten::scaled_dot_product_attention") {
      library->impl(name.c_str(), TORCH_FN(fused_attention));
      with_autograd->impl(name.c_str(), TORCH_FN(fused_attention));
    } else if (name == "aten::record_stream") {
      library->impl(name.c_str(), [](at::Tensor& tensor, c10::Stream stream) {
        c10::impl::getDeviceGuardImpl(c10::kCUDA)
            ->recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
      });
    } else if (name == "aten::resize_") {
      library->impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<resize>());
    } else if (contains(kChooseByDevice, name) || needs_own_kernel(op)) {
      library->impl(name.c_str(), ignores_device(op.schema())
                                      ? torch::CppFunction::makeFromBoxedFunction<call_cpu_kernel>()
                                      : torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
    }
  }
  return std::make_shared<std::array<Installation, 3>>(
      std::array<Installation, 3>{library, with_autograd, nested});
}

}  // namespace fusecheck

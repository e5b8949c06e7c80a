#include "harness/torch/operator_guard.h"

#include <ATen/ATen.h>

#include "harness/torch/boxed.h"
#include "harness/torch/reference/error_model.h"

namespace fusecheck {
namespace {

// Below any stride of the trait `far`.
constexpr int64_t kFarStride = int64_t{1} << 23U;

bool is_plain(const at::Tensor& tensor) {
  return tensor.is_cuda() && tensor.layout() == c10::kStrided &&
         !tensor.key_set().has(c10::DispatchKey::Python);
}

bool has_far_stride(const at::Tensor& tensor) {
  return is_plain(tensor) && tensor.numel() <= kMaxElements &&
         std::ranges::any_of(tensor.strides(), [](int64_t stride) { return stride >= kFarStride; });
}

// Whether the operator takes arguments of these shapes and dtypes, as far as it can say.
bool takes_shapes(const c10::OperatorHandle& op, c10::Stack arguments) {
  for (c10::IValue& argument : arguments) {
    if (argument.isDevice()) argument = c10::Device(c10::kMeta);
    map_tensors(argument, [](const at::Tensor& tensor) {
      return is_plain(tensor) ? at::empty(tensor.sizes(), tensor.options().device(c10::kMeta))
                              : tensor;
    });
  }
  try {
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &arguments);
  } catch (const c10::NotImplementedError&) {
    return true;
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

}  // namespace

bool strains_pytorch(const Case& subject) {
  return has_trait(subject, TraitKind::far) || has_long_size(subject) ||
         subject.circumstances.tiled || subject.circumstances.dry;
}

// A custom operator is the kernel's own, and so only the operators inside it are guarded.
bool OperatorGuard::decompose(const Operation& operation) {
  const c10::FunctionSchema& schema = operation.op.schema();
  if (schema.name().starts_with("aten::") && !returns_view(schema)) return false;
  operation.run();
  return true;
}

void OperatorGuard::intercept(const Operation& operation) {
  const c10::FunctionSchema& schema = operation.op.schema();
  const std::span arguments = operation.arguments();
  std::vector<std::pair<at::Tensor, at::Tensor>> written;  // each with its copy
  // Operators that work element by element switch to 64-bit offsets by themselves.
  const bool copies = behaviour_of(operation.op) >= Behaviour::product && !schema.returns().empty();
  for (size_t i = 0; copies && i < arguments.size(); ++i) {
    map_tensors(arguments[i], [&](const at::Tensor& tensor) {
      if (!has_far_stride(tensor)) return tensor;
      at::Tensor dense = at::empty(tensor.sizes(), tensor.options()).copy_(tensor);
      if (is_written(schema.arguments()[i])) written.emplace_back(tensor, dense);
      return dense;
    });
  }
  const c10::Stack given(arguments.begin(), arguments.end());
  try {
    operation.run();
  } catch (const c10::Error&) {
    if (takes_shapes(operation.op, given)) gave_up = schema.name();
    throw;
  }
  for (const auto& [tensor, dense] : written) {
    tensor.copy_(dense);
    for (c10::IValue& result : operation.results()) {
      if (result.isTensor() && result.toTensor().is_same(dense)) result = tensor;
    }
  }
}

}  // namespace fusecheck

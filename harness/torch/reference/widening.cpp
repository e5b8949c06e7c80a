// Widening sits above autograd, which therefore records the casts and sees consistent dtypes.
#include <ATen/ATen.h>
#include <torch/library.h>

#include "harness/torch/boxed.h"
#include "harness/torch/reference/modes.h"

namespace fusecheck {
namespace {

constexpr c10::DispatchKey kWideningKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

thread_local Widening* current_widening = nullptr;

// Between codes and their bytes.
bool only_packs(c10::ScalarType from, c10::ScalarType to) {
  return (is_code(from) || is_code(to)) && !is_rounded(from) && !is_rounded(to);
}

void widen(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard once(kWideningKey);
  const c10::FunctionSchema& schema = op.schema();
  const std::span arguments = last(*stack, schema.arguments().size());
  TORCH_CHECK(schema.overload_name() != "dtype" || schema.name() != "aten::view" ||
                  only_packs(arguments[0].toTensor().scalar_type(), arguments[1].toScalarType()),
              "a bit cast has no float64 form");
  for (size_t i = 0; i < arguments.size(); ++i) {
    widen_dtype(schema.arguments()[i], arguments[i]);
    if (schema.arguments()[i].alias_info() != nullptr) continue;  // a copy would break the alias
    map_tensors(arguments[i], [](const at::Tensor& tensor) {
      return is_rounded(tensor.scalar_type()) && tensor.scalar_type() != c10::kDouble
                 ? tensor.to(c10::kDouble)
                 : tensor;
    });
  }
  op.callBoxed(stack);
  for (const c10::IValue& result : last(*stack, schema.returns().size())) {
    if (current_widening == nullptr || !result.isTensor() || !result.toTensor().defined()) continue;
    current_widening->largest_tensor =
        std::max(current_widening->largest_tensor, result.toTensor().numel());
  }
}

}  // namespace

void install_widening() {
  static auto* library =
      new torch::Library(torch::Library::IMPL, "_", kWideningKey, __FILE__, __LINE__);
  library->fallback(torch::CppFunction::makeFromBoxedFunction<widen>());
}

Widening::Widening() : key_(kWideningKey), default_dtype_(c10::get_default_dtype()) {
  c10::set_default_dtype(caffe2::TypeMeta::Make<double>());
  current_widening = this;
}

Widening::~Widening() {
  current_widening = nullptr;
  c10::set_default_dtype(default_dtype_);
}

}  // namespace fusecheck

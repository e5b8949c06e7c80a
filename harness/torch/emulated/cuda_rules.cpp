#include "harness/torch/emulated/cuda_rules.h"

#include <ATen/ATen.h>

#include "harness/common/names.h"
#include "harness/torch/boxed.h"

namespace fusecheck {
namespace {

constexpr c10::DispatchKeySet kOnCpu(c10::DispatchKey::CPU);

// Operators that move data between devices, or that take lengths or settings from the host.
bool takes_cpu_tensors(const std::string& name) {
  return name.starts_with("aten::_foreach") || name.starts_with("aten::_fused_") ||
         name.starts_with("aten::_ctc_loss") || name.starts_with("aten::_nested") ||
         contains(std::array{"aten::copy_", "aten::_copy_from", "aten::_to_copy",
                             "aten::_pack_padded_sequence"},
                  name);
}

bool is_half_type(const at::Tensor& tensor) {
  return tensor.scalar_type() == c10::kHalf || tensor.scalar_type() == c10::kBFloat16;
}

// Their CPU kernels keep some sums or statistics in the half type.
struct SumsInFloat {
  const char* name;
  size_t first_float_result;  // from here on, results stay float32
};
constexpr size_t kNone = 99;
constexpr auto kSumsInFloat = std::to_array<SumsInFloat>({
    {"aten::native_layer_norm", 1},
    {"aten::native_layer_norm_backward", kNone},
    {"aten::native_group_norm", kNone},
    {"aten::native_group_norm_backward", kNone},
    {"aten::_softmax", kNone},
    {"aten::_log_softmax", kNone},
    {"aten::_softmax_backward_data", kNone},
    {"aten::_log_softmax_backward_data", kNone},
    {"aten::embedding_dense_backward", kNone},
    {"aten::convolution", kNone},
    {"aten::convolution_backward", kNone},
    {"aten::nll_loss_forward", kNone},
    {"aten::dot", kNone},
    {"aten::addmv", kNone},
});

// Returns whether the operator is one of those, with half types.
bool sum_in_float(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto* rule = std::ranges::find(kSumsInFloat, schema.name(), &SumsInFloat::name);
  if (rule == kSumsInFloat.end() || schema.is_mutable()) return false;
  const std::span arguments = last(*stack, schema.arguments().size());
  c10::ScalarType result = arguments[0].toTensor().scalar_type();
  if (const auto given = schema.argumentIndexWithName("input_dtype")) {
    result = arguments[*given].toScalarType();
    if (c10::elementSize(result) != 2) return false;
    arguments[*given] = c10::kFloat;
  } else if (!is_half_type(arguments[0].toTensor())) {
    return false;
  }
  if (const auto widens = schema.argumentIndexWithName("half_to_float")) {
    if (std::exchange(arguments[*widens], false).toBool()) result = c10::kFloat;
  }
  for (c10::IValue& argument : arguments)
    map_tensors(argument, [](const at::Tensor& tensor) {
      return is_half_type(tensor) ? tensor.to(c10::kFloat) : tensor;
    });
  op.redispatchBoxed(kOnCpu, stack);
  const std::span results = last(*stack, schema.returns().size());
  for (c10::IValue& value : results.first(std::min(rule->first_float_result, results.size())))
    map_tensors(value, [&](const at::Tensor& tensor) { return tensor.to(result); });
  return true;
}

bool is_product_with_out_dtype(const c10::FunctionSchema& schema) {
  return schema.overload_name().starts_with("dtype") &&
         contains(std::array{"aten::mm", "aten::bmm", "aten::addmm", "aten::baddbmm"},
                  schema.name());
}

// Only CUDA has these. They are the plain product of operands in that dtype.
void multiply_in_out_dtype(const c10::FunctionSchema& schema, c10::Stack* stack) {
  const std::span arguments = last(*stack, schema.arguments().size());
  const size_t tensors = schema.argumentIndexWithName("out_dtype").value_or(0);
  const c10::ScalarType dtype = arguments[tensors].toScalarType();
  const c10::ScalarType given = arguments[tensors - 1].toTensor().scalar_type();
  TORCH_CHECK(arguments[tensors - 2].toTensor().scalar_type() == given,
              "the factors of a product must have one dtype");
  TORCH_CHECK(dtype == given || (dtype == c10::kFloat && c10::elementSize(given) == 2),
              "out_dtype must be the factors' dtype, or float32 for half types");
  for (c10::IValue& tensor : arguments.first(tensors)) tensor = tensor.toTensor().to(dtype);
  stack->erase(stack->end() - std::ssize(arguments.subspan(tensors)));
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(schema.name().c_str(), schema.is_mutable() ? "out" : "")
      .redispatchBoxed(kOnCpu, stack);
}

}  // namespace

void require_one_device(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments) {
  bool on_cuda = false;
  bool on_cpu = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue argument = arguments[i];
    // Indices may be on the CPU, and so may a number.
    const bool indexes = argument.isOptionalTensorList();
    map_tensors(argument, [&](const at::Tensor& tensor) {
      on_cuda = on_cuda || tensor.is_cuda();
      on_cpu = on_cpu || (tensor.is_cpu() && !indexes && tensor.numel() > 0 &&
                          (tensor.dim() > 0 || is_written(schema.arguments()[i])));
      return tensor;
    });
  }
  TORCH_CHECK(!on_cuda || !on_cpu || takes_cpu_tensors(schema.name()),
              "Expected all tensors to be on the same device, but found at least two devices, "
              "cuda:0 and cpu!");
}

void call_as_cuda_does(const c10::OperatorHandle& op, c10::Stack* stack) {
  if (is_product_with_out_dtype(op.schema())) return multiply_in_out_dtype(op.schema(), stack);
  if (!sum_in_float(op, stack)) op.redispatchBoxed(kOnCpu, stack);
}

}  // namespace fusecheck

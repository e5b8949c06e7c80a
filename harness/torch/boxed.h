// Helpers for kernels that stand in for any ATen operator.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

namespace fusecheck {

inline std::span<c10::IValue> last(c10::Stack& stack, size_t count) {
  return std::span(stack).last(count);
}

// Replaces each defined tensor in a value, or in a list. Lists are shared, so they are copied.
template <class F>
void map_tensors(c10::IValue& value, const F& replace) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = replace(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    c10::List<c10::IValue> list = value.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) {
      c10::IValue entry = list.get(i);
      map_tensors(entry, replace);
      list.set(i, entry);
    }
    value = list;
  }
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

inline bool returns_view(const c10::FunctionSchema& schema) {
  return std::ranges::any_of(schema.returns(), [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !is_written(result);
  });
}

// Scales of MX blocks and packed 4-bit floats are exact, as integers are: a reference that rounds
// to them means that rounding.
constexpr bool is_code(c10::ScalarType type) {
  return type == c10::kFloat8_e8m0fnu || type == c10::kFloat4_e2m1fn_x2;
}
inline bool is_rounded(c10::ScalarType type) { return c10::isFloatingType(type) && !is_code(type); }

// Turns a floating dtype argument into float64.
inline void widen_dtype(const c10::Argument& argument, c10::IValue& value) {
  if (!value.isInt()) return;
  c10::TypePtr type = argument.real_type();
  if (const auto* optional = type->castRaw<c10::OptionalType>()) type = optional->getElementType();
  if (type->kind() == c10::TypeKind::ScalarTypeType && is_rounded(value.toScalarType())) {
    value = c10::kDouble;
  }
}

inline std::vector<c10::OperatorHandle> aten_operators() {
  std::vector<c10::OperatorHandle> operators;
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (!name.name.starts_with("aten::")) continue;
    if (const auto op = dispatcher.findSchema(name)) operators.push_back(*op);
  }
  return operators;
}

}  // namespace fusecheck

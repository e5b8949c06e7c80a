#include "harness/signature/signature.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/common/names.h"

namespace fusecheck {

int64_t Expression::evaluate(const Sizes& sizes) const {
  if (form == Form::number) return value;
  if (form == Form::size) return sizes[value];
  constexpr int64_t huge = int64_t{1} << 60;
  const int64_t a = operands[0].evaluate(sizes);
  const int64_t b = operands[1].evaluate(sizes);
  if (form == Form::remainder) return b == 0 ? a : a % b;
  int64_t result = form == Form::add ? a + b : a - b;
  if (form == Form::multiply && __builtin_mul_overflow(a, b, &result)) {
    result = (a < 0) == (b < 0) ? huge : -huge;
  }
  return std::clamp(result, -huge, huge);
}

bool Expression::mentions(size_t size) const {
  if (form == Form::size) return value == static_cast<int64_t>(size);
  return std::ranges::any_of(operands, [&](const Expression& part) { return part.mentions(size); });
}

bool Expression::is_multiple_of(size_t size) const {
  if (form != Form::multiply) return form == Form::size && mentions(size);
  const auto names_it = [&](const Expression& factor) { return factor.mentions(size); };
  return std::ranges::count_if(operands, names_it) == 1 &&
         std::ranges::find_if(operands, names_it)->is_multiple_of(size);
}

Expression number_expression(int64_t value) {
  return {.value = value, .text = std::to_string(value)};
}

Expression combine(Expression::Form form, Expression left, Expression right) {
  Expression whole{.form = form};
  whole.operands.push_back(std::move(left));
  whole.operands.push_back(std::move(right));
  return whole;
}

bool Limit::holds(const Sizes& sizes) const {
  const int64_t a = left.evaluate(sizes);
  return std::ranges::any_of(right, [&](const Expression& other) {
    const int64_t b = other.evaluate(sizes);
    switch (relation) {
      case Relation::less: return a < b;
      case Relation::at_most: return a <= b;
      case Relation::unequal: return a != b;
      case Relation::at_least: return a >= b;
      case Relation::greater: return a > b;
      default: return a == b;
    }
  });
}

bool Limit::mentions(size_t size) const {
  return left.mentions(size) ||
         std::ranges::any_of(right, [&](const Expression& part) { return part.mentions(size); });
}

std::string describe(const Scalar& scalar) {
  return std::visit(
      []<class T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "None";
        } else if constexpr (std::is_same_v<T, std::string>) {
          return '"' + value + '"';
        } else if constexpr (std::is_same_v<T, Dtype>) {
          return name_of(value);
        } else {
          return fmt::format("{}", value);
        }
      },
      scalar);
}

std::optional<Dtype> dtype_in(const Scalar& scalar) {
  if (const auto* text = std::get_if<std::string>(&scalar)) return from_name<Dtype>(*text);
  const auto* dtype = std::get_if<Dtype>(&scalar);
  return dtype != nullptr ? std::optional(*dtype) : std::nullopt;
}

double Bound::evaluate(const Sizes& sizes) const {
  return number ? *number : static_cast<double>(expression.evaluate(sizes));
}

bool Signature::has_leading() const {
  return std::ranges::any_of(tensors, &TensorParameter::has_leading);
}

}  // namespace fusecheck

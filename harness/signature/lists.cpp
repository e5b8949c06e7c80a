#include "harness/signature/lists.h"

#include <algorithm>
#include <map>

namespace fusecheck {
namespace {

bool mentions(const ValueRange& range, size_t size) {
  return range.low.expression.mentions(size) || range.high.expression.mentions(size);
}

bool has_dimension(const TensorParameter& tensor, size_t size) {
  return std::ranges::any_of(tensor.dimensions,
                             [&](const Expression& length) { return length.mentions(size); });
}

bool is_only_in_lists(const Signature& signature, size_t size) {
  bool in_list = false;
  for (const TensorParameter& tensor : signature.tensors) {
    const bool used = has_dimension(tensor, size) || mentions(tensor.range, size);
    if (tensor.list ? tensor.list->length == size : used) return false;
    in_list = in_list || has_dimension(tensor, size);
  }
  return in_list && std::ranges::none_of(signature.scalars, [&](const ScalarParameter& scalar) {
           return (scalar.formula && scalar.formula->mentions(size)) ||
                  mentions(scalar.range, size);
         });
}

// From the sizes of the first element to those of another.
using Renaming = std::map<int64_t, int64_t>;

void rename(Expression& expression, const Renaming& renaming, const Signature& signature) {
  if (expression.form == Expression::Form::size && renaming.contains(expression.value)) {
    expression.value = renaming.at(expression.value);
    expression.text = signature.size_names[expression.value];
  }
  for (Expression& operand : expression.operands) rename(operand, renaming, signature);
}

std::vector<Renaming> add_sizes(Signature& signature) {
  std::vector<Renaming> renamings(kMaxListLength);
  std::vector<std::string>& names = signature.size_names;
  for (int64_t size = 0, count = std::ssize(names); size < count; ++size) {
    if (!is_only_in_lists(signature, size)) continue;
    const std::string name = names[size];
    for (size_t element = 0; element < kMaxListLength; ++element) {
      const int64_t own = element == 0 ? size : std::ssize(names);
      names.resize(std::max<size_t>(names.size(), own + 1));
      names[own] = name + "_" + std::to_string(element);
      renamings[element][size] = own;
    }
  }
  return renamings;
}

void repeat_limits(std::vector<Limit>& limits, std::span<const Renaming> renamings,
                   const Signature& signature) {
  for (const Limit& limit : std::vector(limits)) {
    const auto is_limited = [&](const auto& entry) { return limit.mentions(entry.first); };
    if (std::ranges::none_of(renamings[0], is_limited)) continue;
    for (const Renaming& renaming : renamings.subspan(1)) {
      Limit& copy = limits.emplace_back(limit);
      rename(copy.left, renaming, signature);
      for (Expression& side : copy.right) rename(side, renaming, signature);
    }
  }
}

}  // namespace

void expand_lists(Signature& signature, std::span<std::vector<Limit>* const> limit_lists) {
  const std::vector<Renaming> renamings = add_sizes(signature);
  for (std::vector<Limit>* limits : limit_lists) repeat_limits(*limits, renamings, signature);
  std::vector<TensorParameter> tensors;
  for (Position& position : signature.call_order) {
    if (!position.is_tensor) continue;
    const TensorParameter& declared = signature.tensors[position.index];
    position.index = tensors.size();
    for (size_t element = 0; element < (declared.list ? kMaxListLength : 1); ++element) {
      TensorParameter& tensor = tensors.emplace_back(declared);
      if (!tensor.list) continue;
      tensor.name += "_" + std::to_string(element);
      tensor.list->element = element;
      for (Expression& length : tensor.dimensions) rename(length, renamings[element], signature);
      for (Bound* bound : {&tensor.range.low, &tensor.range.high})
        rename(bound->expression, renamings[element], signature);
    }
  }
  signature.tensors = std::move(tensors);
}

}  // namespace fusecheck

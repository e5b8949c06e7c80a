#include "harness/torch/reference/error_model.h"

#include <string_view>

#include "harness/common/names.h"
#include "harness/torch/boxed.h"

namespace fusecheck {
namespace {

// clang-format off
constexpr std::array kMoves = std::to_array<std::string_view>({
    "abs", "neg", "where", "masked_fill", "masked_select", "masked_scatter", "index",
    "index_select", "index_copy", "index_fill", "gather", "scatter", "take", "embedding", "cat",
    "stack", "clone", "copy", "flip", "roll", "repeat", "tril", "triu", "constant_pad_nd",
    "slice_backward", "select_backward", "slice_scatter", "select_scatter"});
constexpr std::array kExact = std::to_array<std::string_view>({
    "sign", "sgn", "ceil", "floor", "round", "trunc", "relu", "threshold", "threshold_backward",
    "hardtanh", "hardtanh_backward", "clamp", "clamp_min", "clamp_max", "max", "min", "amax",
    "amin", "aminmax", "maximum", "minimum", "fmax", "fmin", "cummax", "cummin", "sort", "topk",
    "kthvalue", "median", "nan_to_num", "_unsafe_view", "unsafe_split", "fill", "zero", "resize",
    "set", "arange",
    "empty_like", "zeros_like", "ones_like", "full_like", "new_empty", "new_empty_strided",
    "new_zeros", "new_ones", "new_full", "_local_scalar_dense", "eq", "ne", "lt", "le", "gt", "ge",
    "isnan", "isinf", "argmax", "argmin", "any", "all", "nonzero"});
constexpr std::array kCancelling = std::to_array<std::string_view>({
    "tanh", "expm1", "log1p", "log", "log2", "erf", "sin", "cos", "softplus", "elu",
    "log_sigmoid_forward"});
constexpr std::array kGated = std::to_array<std::string_view>({
    "gelu", "gelu_backward", "silu_backward", "tanh_backward", "sigmoid_backward"});
constexpr std::array kProducts = std::to_array<std::string_view>({
    "mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot"});
// clang-format on

}  // namespace

Behaviour behaviour_of(const c10::OperatorHandle& op) {
  std::string_view name = op.schema().name();
  name.remove_prefix(name.find("::") + 2);
  if (name.ends_with('_')) name.remove_suffix(1);
  if (contains(kExact, name) || returns_view(op.schema()) || op.hasTag(at::Tag::inplace_view) ||
      op.hasTag(at::Tag::nondeterministic_seeded)) {
    return Behaviour::exact;
  }
  if (contains(kMoves, name)) return Behaviour::move;
  if (name == "_to_copy") return Behaviour::cast;
  if (name == "add" || name == "sub" || name == "rsub") return Behaviour::addition;
  if (contains(kCancelling, name)) return Behaviour::cancelling;
  if (contains(kGated, name)) return Behaviour::gated;
  if (contains(kProducts, name)) return Behaviour::product;
  if (name == "_softmax" || name == "_safe_softmax" || name == "_log_softmax")
    return Behaviour::softmax;
  if (name == "logsumexp") return Behaviour::log_sum;
  return op.hasTag(at::Tag::pointwise) ? Behaviour::pointwise : Behaviour::other;
}

int64_t reduction_length(const c10::OperatorHandle& op, Behaviour behaviour,
                         std::span<const c10::IValue> arguments, int64_t smallest_result) {
  if (behaviour < Behaviour::product) return 1;
  std::vector<at::Tensor> tensors;
  std::optional<int64_t> dim;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].isTensor() && arguments[i].toTensor().defined() &&
        arguments[i].toTensor().dim() > 0 && !op.schema().arguments()[i].is_out()) {
      tensors.push_back(arguments[i].toTensor());
    }
    if (arguments[i].isInt() && op.schema().arguments()[i].name() == "dim")
      dim = arguments[i].toInt();
  }
  if (behaviour == Behaviour::product && tensors.size() >= 2)
    return tensors[tensors.size() - 2].size(-1);
  int64_t length = 1;
  for (const at::Tensor& tensor : tensors) {
    length = std::max(length, tensor.numel() / std::max<int64_t>(smallest_result, 1));
  }
  // A result as large as the input may still sum along a row, as softmax and cumsum do.
  if (length > 1 || tensors.empty() || op.hasTag(at::Tag::reduction)) return length;
  const int64_t rank = tensors[0].dim();
  return tensors[0].size(dim && *dim >= -rank && *dim < rank ? *dim : -1);
}

}  // namespace fusecheck

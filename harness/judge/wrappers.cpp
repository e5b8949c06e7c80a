#include "harness/judge/wrappers.h"

#include <ATen/autocast_mode.h>

#include "harness/calls/tensors.h"

namespace fusecheck {
namespace {

using CallValues = std::vector<detail::Value>;
using Expected = std::vector<OutputInfo>;

constexpr int64_t kMaxTiledSize = int64_t{1} << 25U;
constexpr int64_t kMaxTiledRows = int64_t{1} << 29U;  // a grid has room for a block for each

// Replaces each tensor that is there by `change(its index among the signature's, the tensor)`.
template <class F>
CallValues with_tensors(const Signature& signature, CallValues values, F change) {
  for (size_t i = 0; i < signature.call_order.size(); ++i) {
    if (auto* tensor = std::get_if<at::Tensor>(&values[i]))
      *tensor = change(signature.call_order[i].index, *tensor);
  }
  return values;
}

class AutocastGuard {
 public:
  explicit AutocastGuard(c10::ScalarType type) {
    at::autocast::set_autocast_dtype(c10::kCUDA, type);
    at::autocast::set_autocast_enabled(c10::kCUDA, true);
  }
  ~AutocastGuard() {
    at::autocast::set_autocast_enabled(c10::kCUDA, false);
    at::autocast::set_autocast_dtype(c10::kCUDA, before_);
    at::autocast::clear_cache();
  }
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;

 private:
  c10::ScalarType before_ = at::autocast::get_autocast_dtype(c10::kCUDA);
};

// The float32 arguments hold values of the case's dtype, so autocast's own casts lose nothing.
Callable under_autocast(const Callable& kernel, const Signature& signature, const Case& subject,
                        const Expected& expected) {
  const auto call = [&, kernel](const CallValues& given) {
    const c10::ScalarType type = scalar_type(subject.dtype);
    const CallValues values =
        with_tensors(signature, given, [&](size_t index, const at::Tensor& tensor) {
          return is_widened(signature, subject, index) ? tensor.to(c10::kFloat) : tensor;
        });
    const AutocastGuard guard(type);
    Tensors outputs = invoke(kernel, values);
    for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i) {
      if (outputs[i].defined() && outputs[i].scalar_type() == c10::kFloat &&
          expected[i].dtype == name_of(subject.dtype))
        outputs[i] = outputs[i].to(type);
    }
    return outputs;
  };
  return Callable(detail::Adapted{std::nullopt, call});
}

// Only the last tile's results are returned, so only it gets a gradient.
Callable tiled(const Callable& function, const Signature& signature, const Case& subject,
               const Expected& expected, int64_t tiles) {
  const auto call = [&, function, tiles](const CallValues& given) {
    Tensors outputs = invoke(
        function, with_tensors(signature, given, [&](size_t index, const at::Tensor& tensor) {
          const std::optional<size_t> axis =
              axis_of_size(signature.tensors[index], subject, *subject.circumstances.tiled);
          if (!axis) return tensor;
          Shape shape = tensor.sizes().vec();
          shape.insert(shape.begin() + static_cast<int64_t>(*axis), tiles);
          return tensor.unsqueeze(*axis).expand(shape).contiguous().flatten(*axis, *axis + 1);
        }));
    for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i) {
      const Shape& shape = expected[i].shape;
      for (int64_t axis = 0; outputs[i].defined() && outputs[i].dim() == std::ssize(shape) &&
                             axis < std::ssize(shape);
           ++axis) {
        if (outputs[i].size(axis) == tiles * shape[axis])
          outputs[i] = outputs[i].narrow(axis, (tiles - 1) * shape[axis], shape[axis]);
      }
    }
    return outputs;
  };
  return Callable(detail::Adapted{std::nullopt, call});
}

// Whether only the counts of elements are out of the ordinary, and no size or count of rows is.
bool stays_ordinary(const Signature& signature, const Case& subject) {
  const size_t size = *subject.circumstances.tiled;
  const int64_t tiles = tile_count(signature, subject);
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const Shape& shape = subject.arguments[i].shape;
    const std::optional<size_t> axis = axis_of_size(signature.tensors[i], subject, size);
    if (axis && *axis + 1 < shape.size() &&
        tiles * element_count(shape) > kMaxTiledRows * shape.back())
      return false;
  }
  return tiles * subject.sizes[size] <= kMaxTiledSize;
}

}  // namespace

Callable kernel_for(const Trial& trial, const Case& subject, const RunPlan& plan) {
  const Expected* expected = plan.expected;
  const Signature& signature = trial.space.signature;
  Callable kernel = trial.target.kernel;
  if (expected == nullptr) return kernel;
  if (subject.circumstances.autocast != Autocast::off)
    kernel = under_autocast(kernel, signature, subject, *expected);
  if (subject.circumstances.tiled)
    kernel = tiled(kernel, signature, subject, *expected,
                   tile_count(signature, subject, plan.tiled_elements));
  return kernel;
}

bool is_separable(const Trial& trial, const Inputs& inputs, const Reference& reference) {
  const Case& subject = inputs.subject;
  const Signature& signature = trial.space.signature;
  if (!stays_ordinary(signature, subject)) return false;
  // A sum over the tiles may agree by chance, but it keeps its shape.
  Target twice = trial.target;
  bool grows = true;
  const auto watched = [&](const CallValues& values) {
    Tensors outputs = invoke(trial.target.reference, values);
    for (size_t i = 0; i < std::min(outputs.size(), reference.outputs().size()); ++i)
      grows =
          grows && (!outputs[i].defined() || outputs[i].sizes() != reference.outputs()[i].shape);
    return outputs;
  };
  twice.reference = tiled(Callable(detail::Adapted{std::nullopt, watched}), signature, subject,
                          reference.outputs(), 2);
  Inputs copy = inputs;
  std::optional<Reference> other;
  attempt_reference({twice, trial.space, trial.progress}, copy, other);
  const auto equal = [](const Array& a, const Array& b) {
    return std::ranges::equal(a.values, b.values, [](double x, double y) {
      return std::fabs(x - y) <= 1e-9 * std::fabs(y);
    });
  };
  return other && grows && std::ranges::equal(other->truth(), reference.truth(), equal);
}

}  // namespace fusecheck

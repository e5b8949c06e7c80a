#include "harness/reference/reference.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "harness/calls/tensors.h"
#include "harness/cases/layout.h"
#include "harness/common/error.h"
#include "harness/common/names.h"
#include "harness/reference/modes.h"

namespace fusecheck {
namespace {

constexpr size_t kMaxOutputs = 64;

// Moves each value by at most a float32 rounding, and zeros off zero, to break ties either way.
void nudge_values(const at::Tensor& tensor, const Rerun& how, RandomStream& random) {
  const std::span values(tensor.mutable_data_ptr<double>(), tensor.numel());
  for (size_t i = 0; i < values.size(); ++i) {
    double step = static_cast<double>(i + 1) / static_cast<double>(values.size());
    if (how.seed > 0) step = how.seed == 1 ? -step : random.symmetric();
    if (std::isfinite(values[i])) values[i] += (std::fabs(values[i]) * 0x1p-24 + 0x1p-200) * step;
  }
}

}  // namespace

Reference::Reference(const Target& target, const Space& space, Inputs& inputs, bool metered)
    : target_(target), space_(space), inputs_(inputs) {
  Results natural;
  {
    Call call(space, inputs.subject, tensors(false, false, nullptr));
    call.forward(target.reference, seen());
    outputs_ = call.describe_outputs();
    if (outputs_.size() > kMaxOutputs)
      throw InputError("the reference returns more than 64 tensors");
    call.read_outputs(natural);
  }
  fit_gradients(natural);
  std::optional<Meter> meter;
  if (metered) meter.emplace();
  try {
    const Tensors arguments = tensors(false, true, nullptr);
    const Tensors gradients = tensors(true, true, nullptr);
    const Widening widening;
    truth_ = run(arguments, gradients);
    largest_tensor_ = widening.largest_tensor;
  } catch (const std::exception&) {
    widens_ = false;
  }
  const auto same_shape = [](const Array& a, const Array& b) { return a.shape == b.shape; };
  widens_ = widens_ && truth_.size() >= natural.size() &&
            std::equal(natural.begin(), natural.end(), truth_.begin(), same_shape);
  if (!widens_) truth_ = run(tensors(false, false, nullptr), tensors(true, false, nullptr));
  if (meter) effort_ = meter->effort;
  effort_.runs = 1;
  for (size_t i = 0; i < truth_.size(); ++i) {
    Array& array = truth_[i];
    array.dtype =
        i < natural.size()
            ? natural[i].dtype
            : std::ranges::find(inputs.subject.arguments, array.name, &TensorCase::name)->dtype;
    largest_tensor_ = std::max(largest_tensor_, std::ssize(array.values));
  }
}

void Reference::fit_gradients(const Results& natural) {
  std::vector<TensorCase>& gradients = inputs_.subject.gradients;
  const size_t count = space_.info.backward && !inputs_.subject.misuse ? outputs_.size() : 0;
  const std::optional<std::vector<int64_t>>& wanted = target_.options.differentiable;
  for (const int64_t output : wanted.value_or(Shape())) {
    if (output >= 0 && output < std::ssize(outputs_)) continue;
    throw InputError(fmt::format("differentiable names output {}, and the reference returns {}",
                                 output, outputs_.size()));
  }
  while (gradients.size() < count) gradients.push_back(plain_gradient(gradients.size()));
  gradients.resize(count);
  for (size_t i = 0; i < count; ++i) {
    TensorCase& gradient = gradients[i];
    if (gradient.idle) gradient = plain_gradient(i);
    gradient.idle =
        !outputs_[i].differentiable || (wanted && !contains(*wanted, static_cast<int64_t>(i)));
    gradient.dtype = natural[i].dtype;
    gradient.shape = natural[i].shape;
    if (gradient.shape.size() > kMaxRank || element_count(gradient.shape) > kMaxElements) {
      throw std::length_error("an output has more than 2^24 elements or 12 dimensions");
    }
    if (!gradient.fitted) fit_traits(gradient);
  }
  lay_out(gradients);
  inputs_.build_gradients();
}

Tensors Reference::tensors(bool gradients, bool wide, const Rerun* nudge) const {
  Tensors made = gradients ? host_tensors(inputs_.subject.gradients, inputs_.gradients)
                           : host_tensors(inputs_.subject.arguments, inputs_.arguments);
  RandomStream random(nudge != nullptr ? nudge->seed : 0);
  for (at::Tensor& tensor : made) {
    if (!wide || !tensor.defined() || !tensor.is_floating_point()) continue;
    tensor = tensor.to(c10::kDouble);
    if (nudge != nullptr) nudge_values(tensor, *nudge, random);
  }
  return made;
}

Tensors Reference::seen() const {
  Tensors made;
  for (const Array& array : inputs_.seen) made.push_back(to_tensor(array));
  return made;
}

Results Reference::run(const Tensors& arguments, const Tensors& gradients) const {
  Call call(space_, inputs_.subject, arguments);
  call.forward(target_.reference, seen());
  Results results;
  call.read_outputs(results);
  if (has_backward(inputs_.subject)) {
    call.backward(gradients);
    call.read_gradients(results);
  }
  return results;
}

RerunResult Reference::rerun(const Rerun& how) const {
  using Way = Rerun::Way;
  ++effort_.runs;
  const bool wide = (how.way == Way::nudged || how.way == Way::drifting) && widens_;
  const Tensors arguments = tensors(false, wide, how.way == Way::nudged ? &how : nullptr);
  const Tensors gradients = tensors(true, wide, nullptr);
  std::optional<Widening> widening;
  std::optional<Drift> drift;
  std::optional<Noise> noise;
  std::optional<Coarsening> coarsening;
  if (wide) {
    widening.emplace();
    if (how.way == Way::drifting) drift.emplace(how.seed, how.epsilon, how.products);
  } else if (how.way == Way::rounded) {
    coarsening.emplace(how.epsilon, how.seed == 0);
  } else if (how.way != Way::plain) {
    noise.emplace(how.seed, how.epsilon, how.products);
  }
  try {
    Results results = run(arguments, gradients);
    return {std::move(results), noise ? noise->trouble : ""};
  } catch (const std::exception&) {
    return {};
  }
}

bool Reference::has_accidental_nan() const {
  const auto is_nan = [](double value) { return std::isnan(value); };
  const auto holds_nan = [&](const Array& array) {
    return std::ranges::any_of(array.values, is_nan);
  };
  if (std::ranges::none_of(truth_, holds_nan)) return false;
  const auto agree = [&](const Array& a, const Array& b) {
    return !(a.is_gradient && holds_nan(a)) &&
           std::ranges::equal(a.values, b.values, {}, is_nan, is_nan);
  };
  try {
    const Tensors arguments = tensors(false, widens_, nullptr);
    const Tensors gradients = tensors(true, widens_, nullptr);
    std::optional<Widening> widening;
    if (widens_) widening.emplace();
    const NoAccidentalNan mode;
    return !std::ranges::equal(truth_, run(arguments, gradients), agree);
  } catch (const std::exception&) {
    return true;
  }
}

}  // namespace fusecheck

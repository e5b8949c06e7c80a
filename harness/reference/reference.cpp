#include "harness/reference/reference.h"

#include <ATen/ATen.h>

#include "harness/cases/layout.h"
#include "harness/common/error.h"
#include "harness/judge/tensors.h"
#include "harness/reference/modes.h"

namespace fusecheck {
namespace {

constexpr size_t kMaxOutputs = 64;

std::vector<Elements> build_all(const std::vector<TensorCase>& tensors) {
  std::vector<Elements> all(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].exists()) all[i] = build_elements(tensors[i], tensors);
  }
  return all;
}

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

Inputs::Inputs(Case unfitted)
    : subject(std::move(unfitted)), arguments(build_all(subject.arguments)) {}

Reference::Reference(const Target& target, const Space& space, Inputs& inputs)
    : target_(target), space_(space), inputs_(inputs) {
  Call call(space, inputs.subject, tensors(false, false, nullptr));
  call.forward(target.reference);
  outputs_ = call.describe_outputs();
  if (outputs_.size() > kMaxOutputs) throw InputError("the reference returns more than 64 tensors");
  Results natural;
  call.read_outputs(natural);
  fit_gradients(natural);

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
  while (gradients.size() < count) gradients.push_back(plain_gradient(gradients.size()));
  gradients.resize(count);
  for (size_t i = 0; i < count; ++i) {
    TensorCase& gradient = gradients[i];
    if (gradient.idle) gradient = plain_gradient(i);
    gradient.idle = !outputs_[i].differentiable;
    gradient.dtype = natural[i].dtype;
    gradient.shape = natural[i].shape;
    if (gradient.shape.size() > kMaxRank || element_count(gradient.shape) > kMaxElements) {
      throw std::length_error("an output has more than 2^24 elements or 12 dimensions");
    }
    if (!gradient.fitted) fit_traits(gradient);
  }
  lay_out(gradients);
  inputs_.gradients = build_all(gradients);
}

Tensors Reference::tensors(bool gradients, bool wide, const Rerun* nudge) const {
  const std::vector<TensorCase>& described =
      gradients ? inputs_.subject.gradients : inputs_.subject.arguments;
  RandomStream random(nudge != nullptr ? nudge->seed : 0);
  Tensors made(described.size());
  for (size_t i = 0; i < made.size(); ++i) {
    if (!described[i].exists()) continue;
    made[i] = host_tensor(described[i], (gradients ? inputs_.gradients : inputs_.arguments)[i]);
    if (!wide || !made[i].is_floating_point()) continue;
    made[i] = made[i].to(c10::kDouble);
    if (nudge != nullptr) nudge_values(made[i], *nudge, random);
  }
  return made;
}

Results Reference::run(const Tensors& arguments, const Tensors& gradients) const {
  Call call(space_, inputs_.subject, arguments);
  call.forward(target_.reference);
  Results results;
  call.read_outputs(results);
  if (has_backward(inputs_.subject)) {
    call.backward(gradients);
    call.read_gradients(results);
  }
  return results;
}

RerunResult Reference::rerun(const Rerun& how) const {
  const bool wide = how.way == Rerun::Way::nudged && widens_;
  const Tensors arguments = tensors(false, wide, &how);
  const Tensors gradients = tensors(true, wide, nullptr);
  std::optional<Widening> widening;
  std::optional<Noise> noise;
  if (wide) {
    widening.emplace();
  } else if (how.way != Rerun::Way::plain) {
    noise.emplace(how.seed,
                  how.way == Rerun::Way::coarse ? limits_of(inputs_.subject.dtype).epsilon : 0);
  }
  try {
    Results results = run(arguments, gradients);
    return {std::move(results), noise && noise->overflowed};
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace fusecheck

// Each operation runs twice: as written, for its results' dtypes and shapes, and in float64 on
// slightly perturbed inputs. The second, perturbed again at each result's dtype, gives the values.
// A kernel may compute a value twice and err differently each time, so the errors that cancel in
// the reference need not cancel there: each use of a result draws its error anew.
#include <ATen/ATen.h>
#include <ATen/MemoryOverlap.h>

#include "harness/torch/boxed.h"
#include "harness/torch/reference/error_model.h"
#include "harness/torch/reference/modes.h"
#include "harness/torch/tensors.h"

namespace fusecheck {
namespace {

constexpr double kFloatEpsilon = 0x1p-23;

thread_local Noise* active = nullptr;

at::Tensor double_copy(const at::Tensor& tensor) {
  return at::empty(tensor.sizes(), c10::kDouble).copy_(tensor);
}

std::span<double> numbers(const at::Tensor& dense) {
  return {dense.mutable_data_ptr<double>(), static_cast<size_t>(dense.numel())};
}

// Arithmetic is in float32 at best, unless the reference asks for float64.
double working_epsilon(const at::Tensor& result) {
  return result.scalar_type() == c10::kDouble ? 0x1p-52 : kFloatEpsilon;
}

double summing_epsilon(const at::Tensor& result, Behaviour behaviour) {
  return std::max(working_epsilon(result),
                  behaviour == Behaviour::product ? active->products.sums : 0);
}

// How far the noise has moved each element, as a dense tensor. Undefined if it has not.
at::Tensor errors_of(const at::Tensor& input) {
  const auto known = active->errors.find(input.storage().unsafeGetStorageImpl());
  if (known == active->errors.end() || known->second.first.dtype() != input.dtype()) return {};
  return known->second.second.as_strided(input.sizes(), input.strides(), input.storage_offset())
      .contiguous();
}

// A float64 copy of an operation's input, with the error that it came with drawn anew.
at::Tensor redrawn(const at::Tensor& input, bool is_fused) {
  at::Tensor copy = double_copy(input);
  const at::Tensor errors = errors_of(input);
  if (!errors.defined()) {
    // Coarse steps inside a fused operation err as if its input did.
    if (is_fused && active->least_epsilon > 0) {
      for (double& value : numbers(copy))
        value *= 1 + active->least_epsilon * active->random.symmetric();
    }
    return copy;
  }
  const double* error = numbers(errors).data();
  for (double& value : numbers(copy)) {
    // Never as far as zero, which would take a square root's or a logarithm's input out of its
    // domain.
    const double reach = std::min(std::fabs(*error++), std::fabs(value) / 2);
    if (std::isfinite(reach)) value += reach * active->random.symmetric();
  }
  return copy;
}

void note_errors(const at::Tensor& result, const at::Tensor& noisy) {
  if (result.is_non_overlapping_and_dense() && result.nbytes() == result.storage().nbytes()) {
    at::Tensor errors =
        at::empty_strided(result.sizes(), result.strides(), c10::kDouble).copy_(result).sub_(noisy);
    active->errors[result.storage().unsafeGetStorageImpl()] = {result, std::move(errors)};
  }
}

void overwrite(const at::Tensor& result, const at::Tensor& noisy) {
  note_errors(result, noisy);
  result.copy_(noisy);
}

// The arguments, with each floating tensor replaced and each floating dtype widened.
template <class F>
c10::Stack shadow_of(const Interceptor::Operation& operation, const F& replace) {
  const std::vector<c10::Argument>& parameters = operation.op.schema().arguments();
  const std::span arguments = operation.arguments();
  c10::Stack shadow(arguments.begin(), arguments.end());
  for (size_t i = 0; i < shadow.size(); ++i) {
    widen_dtype(parameters[i], shadow[i]);
    map_tensors(shadow[i], [&](const at::Tensor& tensor) {
      if (is_rounded(tensor.scalar_type())) return replace(tensor);
      return is_written(parameters[i]) ? tensor.clone() : tensor;
    });
  }
  return shadow;
}

// A move adds no error, but what it moves keeps its own for later uses to draw anew.
void move_with_errors(const Interceptor::Operation& operation, std::span<const at::Tensor> inputs) {
  const auto has_errors = [](const at::Tensor& input) {
    return active->errors.contains(input.storage().unsafeGetStorageImpl());
  };
  if (std::ranges::none_of(inputs, has_errors)) return operation.run();
  c10::Stack shadow = shadow_of(operation, [](const at::Tensor& tensor) {
    const at::Tensor errors = errors_of(tensor);
    return errors.defined() ? double_copy(tensor).add_(errors) : double_copy(tensor);
  });
  operation.run();
  operation.op.callBoxed(&shadow);
  const std::vector<at::Tensor> results = floating_tensors(operation.results());
  const std::vector<at::Tensor> moved = floating_tensors(shadow);
  if (results.size() == 1 && moved.size() == 1) note_errors(results[0], moved[0]);
}

double epsilon_of(const at::Tensor& result) {
  return std::max(limits_of(dtype_of(result.scalar_type()).value_or(Dtype::float32)).epsilon,
                  active->least_epsilon);
}

// What multiplies a gate's own error: x, and in backward also the upstream gradient.
double gated_factor(std::span<const at::Tensor> inputs, size_t count, size_t i) {
  const auto magnitude = [&](const at::Tensor& input) {
    return numbers(input).size() == count ? std::fabs(numbers(input)[i]) : 1;
  };
  if (inputs.size() == 1) return magnitude(inputs[0]);
  return magnitude(inputs[0]) * std::clamp(magnitude(inputs[1]), 1.0, 16.0);  // then it saturates
}

// The epsilon of an operation's factors. A kernel may do any sum as a matrix product.
double truncation_in(const c10::OperatorHandle& op, Behaviour behaviour) {
  const bool applies = active->products.only_convolutions
                           ? op.schema().name().find("conv") != std::string::npos
                           : behaviour >= Behaviour::product;
  return applies ? active->products.factors : 0;
}

// Tensor cores truncate their factors, so those errors add up in step.
void perturb_result(const at::Tensor& result, const at::Tensor& exact, Behaviour behaviour,
                    double length, double truncated, std::span<const at::Tensor> inputs) {
  const at::Tensor& input = inputs[0];
  const Limits limits = limits_of(dtype_of(result.scalar_type()).value_or(Dtype::float32));
  const double epsilon = working_epsilon(result);
  // Rounding errors in a sum add up like a random walk, or in step when the terms are all equal.
  const double summed =
      length > 1 ? summing_epsilon(result, behaviour) * std::max(std::sqrt(length), length / 32)
                 : 0;
  // Rounding to fp8 is a step, as rounding to an integer is. Noise of its size would hide all else.
  const bool is_step = result.element_size() == 1;
  const double rounded = is_step ? std::max(epsilon, active->least_epsilon) : epsilon_of(result);
  const double relative = rounded + summed + truncated;
  // Steps in float16 also have its smallest step, below which a value loses digits.
  const Limits half = limits_of(Dtype::float16);
  const double underflow = active->least_epsilon == half.epsilon ? half.smallest : 0;
  const bool by_input = behaviour == Behaviour::softmax && input.numel() == result.numel();
  const at::Tensor noisy = double_copy(exact);
  const std::span values = numbers(noisy);
  for (size_t i = 0; i < values.size(); ++i) {
    double& value = values[i];
    if (!std::isfinite(value) || value == 0) continue;
    // Just past the largest value still rounds to it, as a scale of amax / 448 needs.
    if (std::fabs(value) > limits.largest * (1 + limits.epsilon / 8))
      active->trouble = Why::reference_overflows;
    double error = relative * std::fabs(value) + (is_step ? 0 : limits.smallest);
    error += std::min(underflow, std::fabs(value));
    if (behaviour == Behaviour::cancelling) error += epsilon;
    if (behaviour == Behaviour::log_sum) error += std::max(epsilon, active->least_epsilon);
    if (behaviour == Behaviour::gated) error += epsilon * gated_factor(inputs, values.size(), i);
    // The error of x - logsumexp(x), which a probability has in its exponent.
    const double in_logarithm = by_input ? epsilon * std::fabs(numbers(input)[i]) : 0;
    if (in_logarithm > 0.25 && value > 0) active->trouble = Why::rounding_decides_softmax;
    error += in_logarithm * (value < 0 ? 1 : value);
    value += error * active->random.symmetric();
  }
  overwrite(result, noisy);
}

// Softmax's backward uses the upstream gradient twice, so it runs as its steps.
bool run_in_steps(const c10::OperatorHandle& op, c10::Stack& stack) {
  if (op.schema().name() != "aten::_softmax_backward_data" || !op.schema().overload_name().empty())
    return false;
  const at::AutoDispatchBelowADInplaceOrView plain;
  const std::span arguments = last(stack, 4);
  const at::Tensor upstream = arguments[0].toTensor();
  const at::Tensor softmax = arguments[1].toTensor();
  const at::Tensor mean = (softmax * upstream).sum(arguments[2].toInt(), /*keepdim=*/true);
  const at::Tensor result = (softmax * (upstream - mean)).to(arguments[3].toScalarType());
  stack.resize(stack.size() - arguments.size());
  stack.emplace_back(result);
  return true;
}

bool is_exact_cast(const at::Tensor& from, const at::Tensor& to) {
  return active->least_epsilon == 0 &&
         (to.element_size() > from.element_size() || to.dtype() == from.dtype());
}

// Whether all its values are whole numbers whose neighbours the arithmetic can tell from them.
bool is_whole(const at::Tensor& tensor) {
  const double largest = 2 / epsilon_of(tensor);
  const at::Tensor copy = double_copy(tensor);
  return !errors_of(tensor).defined() && std::ranges::all_of(numbers(copy), [&](double value) {
    return value == std::rint(value) && std::fabs(value) <= largest;
  });
}

}  // namespace

bool Noise::decompose(const Operation& operation) {
  return run_in_steps(operation.op, operation.stack);
}

void Noise::intercept(const Operation& operation) {
  const c10::OperatorHandle& op = operation.op;
  const Behaviour behaviour = behaviour_of(op);
  const std::vector<at::Tensor> inputs = floating_tensors(operation.arguments());
  if (behaviour == Behaviour::exact || inputs.empty()) return operation.run();
  if (behaviour == Behaviour::move) return move_with_errors(operation, inputs);
  c10::Stack shadow = shadow_of(operation, [&](const at::Tensor& tensor) {
    return redrawn(tensor, behaviour != Behaviour::cast);
  });
  const bool adds_whole = behaviour == Behaviour::addition && std::ranges::all_of(inputs, is_whole);
  operation.run();
  const std::vector<at::Tensor> results = floating_tensors(operation.results());
  if (results.empty() || (adds_whole && is_whole(results[0]))) return;
  if (behaviour == Behaviour::cast && is_exact_cast(inputs[0], results[0])) {
    overwrite(results[0], shadow[0].toTensor());
    return;
  }

  const auto smallest = std::ranges::min(results, {}, &at::Tensor::numel).numel();
  const auto length =
      static_cast<double>(std::max<int64_t>(reduction_length(op, behaviour, shadow, smallest), 1));
  double spread = summing_epsilon(results[0], behaviour) * std::sqrt(length);
  // A kernel that regroups a chain of products rounds other factors than the reference does.
  if (behaviour == Behaviour::product) spread += epsilon_of(results[0]);
  const double truncated = truncation_in(op, behaviour);
  spread += truncated;
  const std::vector<at::Tensor> copies = floating_tensors(shadow);
  for (const at::Tensor& copy : copies) {
    for (double& value : numbers(copy)) value *= 1 + spread * active->random.symmetric();
  }
  try {
    op.callBoxed(&shadow);
  } catch (const c10::Error&) {
    shadow.clear();  // it has no float64 form, so its own results are perturbed
  }
  const std::vector<at::Tensor> exact = floating_tensors(shadow);
  for (size_t i = 0; i < results.size(); ++i) {
    const bool matches = exact.size() == results.size() && exact[i].sizes() == results[i].sizes();
    if (at::has_internal_overlap(results[i]) == at::MemOverlap::Yes) continue;
    perturb_result(results[i], matches ? exact[i] : results[i], behaviour, length, truncated,
                   copies);
  }
}

Noise::Noise(uint64_t seed, double epsilon, Products in_products)
    : random(seed), least_epsilon(epsilon), products(in_products) {
  if (seed % 2 == 0) steps_.emplace(kStepsKey);
  active = this;
}

Noise::~Noise() { active = nullptr; }

}  // namespace fusecheck

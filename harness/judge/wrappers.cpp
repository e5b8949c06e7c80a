#include "harness/judge/wrappers.h"

#include <ATen/autocast_mode.h>

#include "harness/calls/tensors.h"
#include "harness/judge/tiled_call.h"

namespace fusecheck {
namespace {

using Expected = std::vector<OutputInfo>;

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

}  // namespace

Callable kernel_for(const Trial& trial, const Case& subject, const RunPlan& plan) {
  const Expected* expected = plan.expected;
  const Signature& signature = trial.space.signature;
  Callable kernel = trial.target.kernel;
  if (expected == nullptr) return kernel;
  if (subject.circumstances.autocast != Autocast::off)
    kernel = under_autocast(kernel, signature, subject, *expected);
  if (subject.circumstances.tiled)
    kernel = tiled(kernel, signature, subject, *expected, trial.tiles);
  return kernel;
}

}  // namespace fusecheck

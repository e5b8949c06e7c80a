// Targets with one fault each, for every kind of finding and for mistakes in a target itself.
#include <unistd.h>

#include <csignal>

#include "kernels/common/binding.h"
#include "tests/plugins/faulty_device.h"

namespace {

using kernels::Tensor;

constexpr const char* kMatrix = "x[N, D]";

fusecheck::Options forward_only() {
  return {.dtypes = {at::kFloat}, .skip = {"unvalidated"}, .backward = false};
}

Tensor twice(const Tensor& x) { return x * 2; }

auto with_fault(Fault fault) {
  return [fault](const Tensor& x) {
    Tensor y = kernels::dense_like(x);
    launch_double(fault, kernels::view_of(x), kernels::view_of(y), fusecheck::current_stream());
    return y;
  };
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define DEVICE_FAULT(name) \
  FUSECHECK_TARGET(#name, with_fault(Fault::name), twice, kMatrix, forward_only())
DEVICE_FAULT(loops);
DEVICE_FAULT(writes_far_away);
DEVICE_FAULT(traps);
DEVICE_FAULT(writes_past_end);
DEVICE_FAULT(misaligned);
DEVICE_FAULT(skips_last);
DEVICE_FAULT(narrow_offsets);
DEVICE_FAULT(ignores_strides);
DEVICE_FAULT(recurses);
FUSECHECK_TARGET("empty_grid", with_fault(Fault::none), twice, "x[N, D] where N >= 0",
                 forward_only());

// It asks for errors as C10_CUDA_KERNEL_LAUNCH_CHECK does, which takes the error code away.
Tensor checks_its_launch(const Tensor& x) {
  Tensor y = with_fault(Fault::none)(x);
  TORCH_CHECK(!take_launch_error(), "the launch has failed");
  return y;
}
FUSECHECK_TARGET("checked_empty_grid", checks_its_launch, twice, "x[N, D] where N >= 0",
                 forward_only());
FUSECHECK_TARGET("checked_launch", checks_its_launch, twice, kMatrix, forward_only());

// No stride reaches the kernel, so only a tensor that really is large shows its fault.
Tensor copies_first(const Tensor& x) {
  const Tensor dense = at::empty(x.sizes(), x.options()).copy_(x);
  return with_fault(Fault::narrow_offsets)(dense);
}
FUSECHECK_TARGET("offset_32_after_copy", copies_first, twice, kMatrix, forward_only());

// It is right, but a page of 0, which the signature forbids, would send it far before its input.
Tensor counts_from_one(const Tensor& x, const Tensor& pages) {
  const Tensor dense = at::empty(x.sizes(), x.options()).copy_(x);
  const Tensor y = at::empty_like(dense);
  kernels::View paged = kernels::view_of(dense);
  paged.data = dense.data_ptr<float>() + (pages.min().item<int64_t>() - 1) * (int64_t{1} << 30U);
  launch_double(Fault::none, paged, kernels::view_of(y), fusecheck::current_stream());
  return y;
}
FUSECHECK_TARGET(
    "counts_from_one", counts_from_one, [](const Tensor& x, const Tensor&) { return twice(x); },
    "x[N, D]: float32 const, pages[N, D]: int8 in 1..2");

Tensor to_fp8(const Tensor& x) { return x.clamp(-448, 448).to(at::kFloat8_e4m3fn); }
FUSECHECK_TARGET(
    "fp8_scale", [](const Tensor& x) { return to_fp8(x * 1.5); }, to_fp8, kMatrix, forward_only());

// A segfault, and a second bug that the run must still find.
Tensor segfaults(const Tensor& x) {
  if (x.size(1) >= 5) std::raise(SIGSEGV);
  return x.size(0) == 3 ? x * 3 : x * 2;
}
FUSECHECK_TARGET("segfaults", segfaults, twice, kMatrix, forward_only());

Tensor sleeps(const Tensor& x) {
  while (x.size(0) >= 2) pause();
  return x * 2;
}
FUSECHECK_TARGET("sleeps", sleeps, twice, kMatrix, forward_only());

Tensor counts_calls(const Tensor& x) {
  static int calls = 0;
  return x * 2 + ++calls % 7;
}
FUSECHECK_TARGET("counts_calls", counts_calls, twice, kMatrix, forward_only());

// It starts only once a campaign on a GPU has stopped waiting after each step.
Tensor seldom_wrong(const Tensor& x) {
  static int calls = 0;
  ++calls;
  return calls > 1000 && calls % 200 == 0 ? at::full_like(x, NAN) : twice(x);
}
FUSECHECK_TARGET("seldom_wrong", seldom_wrong, twice, "x[N, D] where N * D <= 256", forward_only());

FUSECHECK_TARGET(
    "wrong_dtype", [](const Tensor& x) { return (x * 2).to(at::kHalf); }, twice, kMatrix,
    forward_only());
FUSECHECK_TARGET(
    "returns_input", [](const Tensor& x) { return x; }, [](const Tensor& x) { return x.clone(); },
    kMatrix, forward_only());

Tensor refuses_odd(const Tensor& x) {
  TORCH_CHECK(x.size(1) != 7, "<seven> is 'odd'\x1b[31m");
  return x * 2;
}
FUSECHECK_TARGET("refuses", refuses_odd, twice, kMatrix, forward_only());

Tensor needs_equal_sizes(const Tensor& x) { return x.size(0) == x.size(1) ? x * 2 : x * 3; }
FUSECHECK_TARGET("assumes_square", needs_equal_sizes, twice, kMatrix, forward_only());

Tensor weighted(const Tensor& x, const Tensor& w) { return x * w; }
Tensor unchecked(const Tensor& x, const Tensor& w) {
  const int64_t width = std::min(x.size(1), w.size(0));
  return x.narrow(1, 0, width) * w.narrow(0, 0, width);
}
FUSECHECK_TARGET("unchecked", unchecked, weighted, "x[N, D], w[D]");

FUSECHECK_TARGET(
    "no_gradient", [](const Tensor& x, const Tensor& w) { return x * w.detach(); }, weighted,
    "x[N, D], w[D]");

Tensor slightly_wrong_gradient(const Tensor& x) {
  const Tensor y = x.tanh();
  return y + (y - y.detach()) * 0.001;
}
FUSECHECK_TARGET(
    "small_gradient_error", slightly_wrong_gradient, [](const Tensor& x) { return x.tanh(); },
    kMatrix);

Tensor sums_in_own_dtype(const Tensor& x) {
  Tensor sum = at::zeros_like(x[0]);
  for (int64_t row = 0; row < x.size(0); ++row) sum = sum + x[row];
  return sum;
}
FUSECHECK_TARGET("half_accumulation", sums_in_own_dtype, [](const Tensor& x) { return x.sum(0); },
                 "x[N, D] where N in {1024}, D <= 2",
                 {.dtypes = {at::kBFloat16}, .backward = false});

Tensor raises(const Tensor& /*x*/) { TORCH_CHECK(false, "the reference is broken"); }
FUSECHECK_TARGET("reference_raises", twice, raises, kMatrix, forward_only());
FUSECHECK_TARGET(
    "reference_is_zero", [](const Tensor& x) { return x * 0; },
    [](const Tensor& x) { return x * 0; }, kMatrix, forward_only());
FUSECHECK_TARGET("bad_signature", twice, twice, "x[N, D]: flaot32");
FUSECHECK_TARGET("too_few_parameters", weighted, weighted, kMatrix);
FUSECHECK_TARGET("wrong_parameter_type", weighted, weighted, "x[N], w in {1, 2}");

}  // namespace

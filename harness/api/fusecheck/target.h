// The public C++ interface: declares a kernel, its reference and its signature as a target.
//
//   FUSECHECK_TARGET("rms_norm", my_rms_norm, reference, "x[..., D], weight[D], eps in {1e-6}");
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <vector>

#include "fusecheck/callable.h"

namespace fusecheck {

struct Options {
  // The case's dtype is one of these. Failures shrink towards the first.
  std::vector<c10::ScalarType> dtypes{c10::kFloat, c10::kHalf, c10::kBFloat16};
  // If not empty, the only layouts to generate besides "dense".
  std::vector<std::string> layouts{};
  // Layouts and circumstances not to generate, and kinds of finding not to report.
  std::vector<std::string> skip{};
  // False for a kernel that has no backward.
  bool backward = true;
  // Whether backward may overwrite its upstream gradients.
  bool consumes_grads = false;
  // Whether inputs may hold NaN and infinity.
  bool non_finite = false;
  // The outputs that have a gradient, by position. By default, those that do in the reference.
  std::optional<std::vector<int64_t>> differentiable{};
  // Takes the generated arguments on the CPU, and returns their tensors in order, with whatever
  // invariants the kernel needs. It may instead change them in place and return nothing.
  std::optional<Callable> prepare{};
  // Takes either side's outputs, then as many of the arguments as it declares, and returns what is
  // to be compared.
  std::optional<Callable> observe{};
  // Whether the reference takes the kernel's outputs after its arguments, as for a random mask.
  bool reference_sees_outputs = false;
  // Of the factors in matrix products: "auto", "float32", "tf32", "float16", "bfloat16" or
  // "float8".
  std::string precision = "auto";
  // A relative error that is allowed on top of rounding, for a deliberate approximation.
  double rtol = 0;
  // Whether the kernel promises to work under autocast, with float32 arguments.
  bool autocast = false;
  // Whether it promises that a CUDA graph can record its forward and replay it.
  bool graphs = false;
  // Whether the reference may return a wider floating dtype than the kernel, such as float32.
  bool wider_reference = false;
  // Whether the kernel promises the same bits from every call with the same arguments.
  bool deterministic = false;
  // Whether it promises the same bits for a row whatever else is in the batch, which is the first
  // tensor's first dimension.
  bool batch_invariant = false;
  // Whether it promises to work on tensors of another device than the current one.
  bool other_device = false;
  // Backward is differentiated too.
  bool second_order = false;
};

struct Target {
  std::string name;
  Callable kernel;     // gets CUDA tensors
  Callable reference;  // gets CPU tensors, in the case's dtype and in float64
  std::string signature;
  Options options{};
};

// The cudaStream_t on which a kernel must launch. It is PyTorch's current stream, and is also there
// when LibTorch was built without CUDA.
void* current_stream();

namespace detail {
bool declare_target(Target target);
bool add_target(Target target);
}  // namespace detail

}  // namespace fusecheck

// At namespace scope, with the members of a Target as its arguments.
#define FUSECHECK_TARGET(...)                                                   \
  [[maybe_unused]] static const bool C10_ANONYMOUS_VARIABLE(fusecheck_target) = \
      ::fusecheck::detail::declare_target({__VA_ARGS__})

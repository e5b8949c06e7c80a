// Ways to watch or change every ATen operation of a reference, without touching its code.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <optional>
#include <unordered_map>

#include "harness/findings/outcome.h"
#include "harness/numbers/random.h"
#include "harness/tolerance/tolerance.h"
#include "harness/torch/reference/interception.h"

namespace fusecheck {

// Registers the modes with the dispatcher. Once for each process.
void install_widening();
void install_steps();

constexpr c10::DispatchKey kStepsKey = c10::DispatchKey::TESTING_ONLY_GenericWrapper;
// Whether that key also splits an activation into its gate and the rest.
inline thread_local bool splits_gates = false;

// While it lives, floating tensors and dtypes become float64, inner casts such as .float() too.
class Widening {
 public:
  Widening();
  ~Widening();
  Widening(const Widening&) = delete;
  Widening& operator=(const Widening&) = delete;

  int64_t largest_tensor = 0;  // elements

 private:
  c10::impl::IncludeDispatchKeyGuard key_;
  caffe2::TypeMeta default_dtype_;
};

// While it lives, each operation errs as another valid implementation of it might.
class Noise : public Interceptor {
 public:
  // Results err by at least `epsilon`, even in a finer dtype.
  Noise(uint64_t seed, double epsilon, Products in_products);
  ~Noise() override;

  void intercept(const Operation& operation) override;
  bool decompose(const Operation& operation) override;

  RandomStream random;
  double least_epsilon;
  Products products;
  // For each storage that an operation wrote: that tensor, and how far the noise moved its
  // elements.
  std::unordered_map<const c10::StorageImpl*, std::pair<at::Tensor, at::Tensor>> errors;
  Why trouble = Why::none;  // why no bound can be had, if there is a reason

 private:
  // Every other seed keeps the fused operations, which round what they save for backward.
  std::optional<c10::impl::IncludeDispatchKeyGuard> steps_;
};

// While it lives, all of each operand is too large or too small by the same share, as it is after
// truncation, or after a product with a rounded constant.
class Drift : public Interceptor {
 public:
  Drift(uint64_t seed, double epsilon, Products products);
  void intercept(const Operation& operation) override;

 private:
  double factor(double share);

  RandomStream random_;
  double epsilon_;
  Products products_;
  c10::impl::IncludeDispatchKeyGuard steps_;
};

// While it lives, each result is rounded to the digits of a coarser dtype, and keeps its own range.
class Coarsening : public Interceptor {
 public:
  explicit Coarsening(const Rerun& how);
  ~Coarsening() override;
  void intercept(const Operation& operation) override;

 private:
  double epsilon_;
  std::optional<c10::impl::IncludeDispatchKeyGuard> steps_;
};

// While it lives, a NaN that arithmetic makes out of numbers, such as 0 / 0, becomes a number.
class NoAccidentalNan : public Interceptor {
 public:
  void intercept(const Operation& operation) override;
};

// Counts the work that is done while it lives.
class Meter : public Interceptor {
 public:
  void intercept(const Operation& operation) override;

  Effort effort;
  bool casts_up = false;  // from a half type
};

}  // namespace fusecheck

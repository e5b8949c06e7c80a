// Two ways to change how every ATen operation of a reference rounds, without touching its code.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <optional>
#include <unordered_map>

#include "harness/numbers/random.h"

namespace fusecheck {

// Registers the modes with the dispatcher. Once for each process.
void install_widening();
void install_noise();
void install_steps();

constexpr c10::DispatchKey kStepsKey = c10::DispatchKey::TESTING_ONLY_GenericWrapper;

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
class Noise {
 public:
  // Results err by at least `epsilon`, even in a finer dtype, and the terms of sums by
  // `in_products`.
  Noise(uint64_t seed, double epsilon, double in_products);
  ~Noise();
  Noise(const Noise&) = delete;
  Noise& operator=(const Noise&) = delete;

  RandomStream random;
  double least_epsilon;
  double product_epsilon;
  // For each storage that an operation wrote: that tensor, and how far the noise moved its
  // elements.
  std::unordered_map<const c10::StorageImpl*, std::pair<at::Tensor, at::Tensor>> errors;
  std::string trouble;  // why no bound can be had, if there is a reason

 private:
  // Every other seed keeps the fused operations, which round what they save for backward.
  std::optional<c10::impl::IncludeDispatchKeyGuard> steps_;
  c10::impl::IncludeDispatchKeyGuard key_;
};

}  // namespace fusecheck

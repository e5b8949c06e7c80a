// The cases that a target takes: its signature, narrowed by its options.
#pragma once

#include "harness/cases/case.h"

namespace fusecheck {

// A target as the driver knows it.
struct TargetInfo {
  std::string name;
  std::string signature;
  std::vector<Dtype> dtypes;
  std::vector<std::string> layouts;  // empty for all
  std::vector<std::string> skip;
  bool backward = true;
  bool non_finite = false;
  // Set where nobody has said which arguments get a gradient: one that is missing is not judged.
  bool optional_gradients = false;
  bool compiles = false;           // new sizes or a new dtype may cost a compile
  std::vector<std::string> notes;  // for the report
  bool autocast = false;
  bool graphs = false;
  std::vector<int64_t> constants;  // the integers in the kernel's Python code, nearest first
};

struct Space {
  // Throws an InputError for a bad signature or option.
  explicit Space(TargetInfo target);

  // Whether the target's options and the parameter's role let a tensor have this trait. Null stands
  // for an upstream gradient.
  bool allows(TraitKind kind, const TensorParameter* parameter) const;
  bool takes_gradient(const TensorParameter& parameter, Dtype dtype) const;

  TargetInfo info;
  Signature signature;
  // Measured on the reference: its number of outputs, and for each size the power with which its
  // largest tensor grows, or zero where that is unknown.
  size_t outputs = 1;
  std::vector<int> growth;
  bool large = false;  // some cases are tiled past 2^31 elements
};

// The smallest sizes, dense layouts, normal values and the first of every choice.
Case simplest_case(const Space& space);

// Recomputes all that follows from a case's sizes and choices: shapes, dtypes, domains, derived
// scalars and layouts.
void resolve(const Space& space, Case& subject);

Domain domain_of(const ValueRange& range, Dtype dtype, const Sizes& sizes);
Shape shape_of(const TensorParameter& parameter, const Case& subject);
std::vector<Dtype> dtypes_of(const TensorParameter& parameter, Dtype case_dtype);
// Whether an argument reaches the kernel as float32, under the case's autocast.
bool is_widened(const Signature& signature, const Case& subject, size_t index);

// A resolved copy with one size changed, and others if the limits demand it.
std::optional<Case> resized(const Space& space, Case subject, size_t size, int64_t value);

// Checks that a stored case is one of this target's, and orders its parts as the signature does.
// Throws an InputError that says what does not fit.
void adopt(const Space& space, Case& subject);

}  // namespace fusecheck

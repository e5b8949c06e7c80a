#include "harness/judge/exact_bits.h"

#include <bit>
#include <cmath>

#include "harness/cases/layout.h"
#include "harness/judge/kernel_run.h"

namespace fusecheck {
namespace {

constexpr uint64_t kExactRepeats = 3;

// Calls `visit` with the flat index of each element of the last row, which has the shape `part`.
template <class F>
void for_each_of_last_row(const Shape& whole, const Shape& part, F visit) {
  Layout row{Shape(whole.size())};
  int64_t stride = 1;
  for (size_t axis = whole.size(); axis-- > 0; stride *= whole[axis]) {
    row.strides[axis] = stride;
    row.offset += (whole[axis] - part[axis]) * stride;
  }
  for_each_element(part, row, visit);
}

// `got` is all of `first`, or its last row.
std::optional<Symptom> compare_bits(const Array& got, const Array& first,
                                    WrongValues::Source source) {
  std::optional<WrongElement> worst;
  auto next = got.values.begin();
  for_each_of_last_row(first.shape, got.shape, [&](const Shape& index, int64_t position) {
    const double now = *next++;
    const double before = first.values[position];
    if (worst || std::bit_cast<uint64_t>(now) == std::bit_cast<uint64_t>(before) ||
        (std::isnan(now) && std::isnan(before)))
      return;
    worst = {got.name, got.is_gradient, index, now, before};
  });
  if (!worst) return std::nullopt;
  return Symptom{.kind = Kind::nondeterministic,
                 .phase = got.is_gradient ? Phase::backward : Phase::forward,
                 .tensors = {got.name},
                 .evidence = WrongValues{.source = source},
                 .worst = worst};
}

bool is_one_row_of(const Shape& part, const Shape& whole, int64_t rows) {
  return part != whole && std::ranges::equal(part, whole, [&](int64_t after, int64_t before) {
           return after == before || (before == rows && after == 1);
         });
}

}  // namespace

std::optional<Symptom> try_same_bits(const Trial& trial, const Truth& truth,
                                     const Results& results) {
  for (uint64_t attempt = 1; attempt <= kExactRepeats && trial.kernel.usable(); ++attempt) {
    const KernelRun again = run_kernel(
        trial, truth.inputs(),
        {.expected = &truth.outputs(), .attempt = attempt, .unjudged = true, .keeps_seed = true});
    if (!again.results ||
        !std::ranges::equal(*again.results, results, {}, &Array::shape, &Array::shape))
      continue;
    for (size_t i = 0; i < results.size(); ++i) {
      if (auto found = compare_bits((*again.results)[i], results[i], WrongValues::Source::chance))
        return found;
    }
  }
  return std::nullopt;
}

std::optional<Symptom> try_row_alone(const Trial& trial, const Truth& truth,
                                     const Results& results) {
  const Case& whole = truth.subject();
  std::optional<Case> one = with_one_row(trial.space, whole);
  if (!one || whole.circumstances.autocast != Autocast::off) return std::nullopt;
  Inputs inputs(std::move(*one));
  std::vector<Elements> cut(whole.arguments.size());
  for (size_t i = 0; i < cut.size(); ++i) {
    const TensorCase& tensor = whole.arguments[i];
    if (!tensor.exists()) continue;
    const int64_t width = size_of(tensor.dtype);
    for_each_of_last_row(tensor.shape, inputs.subject.arguments[i].shape,
                         [&](const Shape&, int64_t position) {
                           const auto from = truth.inputs().arguments[i].begin() + position * width;
                           cut[i].insert(cut[i].end(), from, from + width);
                         });
  }
  inputs = with_arguments(trial.space.signature, std::move(inputs), std::move(cut));
  const KernelRun alone = run_kernel(trial, inputs, {.unjudged = true});
  for (size_t i = 0; alone.results && i < std::min(alone.results->size(), results.size()); ++i) {
    const Array& row = (*alone.results)[i];
    if (!is_one_row_of(row.shape, results[i].shape, whole.arguments[0].shape[0])) continue;
    if (auto found = compare_bits(row, results[i], WrongValues::Source::batch)) return found;
  }
  return std::nullopt;
}

}  // namespace fusecheck

#include "harness/judge/large.h"

#include <cmath>

#include "harness/cases/tiling.h"

namespace fusecheck {
namespace {

// Where a few blocks share all the rows, the last of them then starts past 2^31.
constexpr int64_t kDryElements = kPastInt32 / 2 * 3;
constexpr int64_t kControlElements = int64_t{1} << 22U;
constexpr int64_t kMaxTiledSize = int64_t{1} << 25U;
constexpr int64_t kMaxTiledRows = int64_t{1} << 29U;  // a grid has room for a block for each
constexpr Poison kZeros{0, 0, 0};

// Whether only the counts of elements are out of the ordinary, and no size or count of rows is.
bool stays_ordinary(const Signature& signature, const Case& subject, int64_t tiles) {
  const size_t size = *subject.circumstances.tiled;
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const TensorCase& tensor = subject.arguments[i];
    const Shape& shape = tensor.shape;
    const std::optional<size_t> axis = axis_of_size(signature.tensors[i], subject, size);
    if (axis && *axis + 1 < shape.size() &&
        tiles * element_count(shape) > kMaxTiledRows * shape.back())
      return false;
    if (indexes_size(signature.tensors[i], subject, size) &&
        2 * static_cast<double>(tiles) * tensor.domain.high > limits_of(tensor.dtype).largest)
      return false;
  }
  return tiles * subject.sizes[size] <= kMaxTiledSize;
}

bool ignores_first_tile(const Trial& trial, const Truth& alone, const Inputs* first) {
  const OrReason<Truth> twice =
      Truth::of(trial, alone.inputs(), false, Tiling{2, &alone.outputs(), first});
  const auto equal = [](const Array& a, const Array& b) {
    return std::ranges::equal(a.values, b.values, [](double x, double y) {
      return std::fabs(x - y) <= 1e-9 * std::fabs(y);
    });
  };
  return twice && std::ranges::equal(twice->results(), alone.results(), equal);
}

// With normal values of this scale and shift, and random indices.
Case with_other_tile(Case subject, uint64_t draw, int64_t scale) {
  for_each_tensor(subject, [&](TensorCase& tensor, bool, size_t) {
    tensor.values = {.seed = tensor.values.seed + draw, .scale = scale, .shift = scale};
  });
  return subject;
}

// A mean or a maximum over equal tiles is that of one, so the tiles must also differ for once.
bool is_separable(const Trial& trial, const Truth& truth) {
  if (!ignores_first_tile(trial, truth, nullptr)) return false;
  const OrReason<Truth> last = Truth::of(trial, with_other_tile(truth.subject(), 1000, 0));
  const OrReason<Inputs> first = prepare_inputs(trial, with_other_tile(truth.subject(), 2000, 1));
  return last && first && ignores_first_tile(trial, *last, &*first);
}

Reason dry_run_fails(const Symptom& symptom) {
  return {Why::dry_run_fails, {name_of(symptom.phase), name_of(symptom.kind)}};
}

}  // namespace

std::vector<int64_t> tensors_to_lengthen(const Trial& trial, const Truth& truth) {
  if (!is_separable(trial, truth)) return {};
  const Signature& signature = trial.space.signature;
  const Case& subject = truth.subject();
  Inputs untiled = truth.inputs();
  untiled.subject.circumstances.tiled.reset();
  const int64_t allocated =
      run_kernel(trial, untiled, {.expected = &truth.outputs(), .unjudged = true})
          .largest_allocation;
  std::vector<int64_t> counts{tile_elements(signature, subject)};
  // Its dtype is not known, and is likely to be float32 or the case's.
  for (const int64_t width : {size_of(Dtype::float32), size_of(subject.dtype)}) {
    if (allocated / width >= 2 * counts.back()) counts.push_back(allocated / width);
  }
  std::erase_if(counts, [&](int64_t elements) {
    return !trial.kernel.usable() || !stays_ordinary(signature, subject, tile_count(elements));
  });
  return counts;
}

KernelRun check_addresses(const Trial& trial, const Truth& truth, int64_t elements) {
  if (!trial.kernel.is_isolated())
    return {.status = Status::discarded, .reason = {Why::needs_own_process}};
  const auto run_with = [&](int64_t past) {
    return run_kernel(trial, truth.inputs(),
                      {.expected = &truth.outputs(),
                       .poison = kZeros,
                       .unjudged = true,
                       .tiles = tile_count(elements, past)});
  };
  const auto strays = [](const Symptom& symptom) { return symptom.kind == Kind::bounds; };
  const KernelRun run = run_with(kDryElements);
  if (run.status != Status::judged) return {.status = run.status, .reason = run.reason};
  if (run.symptoms.empty()) return {.status = Status::loose, .reason = {Why::addresses_only}};
  const Symptom& last = run.symptoms.back();
  if (last.kind == Kind::launch) return {.symptoms = {last}};
  // The signature may not allow the zeros that stand for values. They must not be the cause.
  if (!strays(last) || std::ranges::any_of(run_with(kControlElements).symptoms, strays))
    return {.status = Status::discarded, .reason = dry_run_fails(last)};
  return {.symptoms = {last}};
}

KernelRun check_launches(const Trial& trial, const Inputs& inputs) {
  if (!trial.kernel.is_isolated())
    return {.status = Status::probed, .reason = {Why::needs_own_process}};
  const KernelRun run = run_kernel(trial, inputs, {.poison = kZeros, .unjudged = true});
  if (run.symptoms.empty()) return {.status = Status::probed, .reason = run.reason};
  const Symptom& last = run.symptoms.back();
  if (last.kind == Kind::launch) return {.symptoms = {last}, .status = Status::probed};
  return {.status = Status::probed, .reason = dry_run_fails(last)};
}

}  // namespace fusecheck

#include "harness/judge/dry_run.h"

#include "harness/cases/tiling.h"

namespace fusecheck {
namespace {

// Where a few blocks share all the rows, the last of them then starts past 2^31.
constexpr int64_t kDryElements = kPastInt32 / 2 * 3;
constexpr const char* kNeedsOwnProcess = "a dry run needs a process of its own";
constexpr int64_t kControlElements = int64_t{1} << 22U;

}  // namespace

KernelRun dry_run(Trial trial, const Inputs& inputs, const Reference& reference, int64_t elements) {
  if (current_device().in_caller) return {.status = Status::discarded, .reason = kNeedsOwnProcess};
  const auto run_with = [&](int64_t past) {
    trial.tiles = tile_count(elements, past);
    return run_kernel(trial, inputs,
                      {.expected = &reference.outputs(), .poison = {0, 0, 0}, .unjudged = true});
  };
  const auto strays = [](const Symptom& symptom) { return symptom.kind == Kind::bounds; };
  const KernelRun run = run_with(kDryElements);
  if (run.status != Status::judged) return {.status = run.status, .reason = run.reason};
  if (run.symptoms.empty())
    return {.status = Status::loose, .reason = "a dry run checks only addresses"};
  const Symptom& last = run.symptoms.back();
  if (last.kind == Kind::launch) return {.symptoms = {last}};
  // The signature may not allow the zeros that stand for values. They must not be the cause.
  if (!strays(last) || std::ranges::any_of(run_with(kControlElements).symptoms, strays))
    return {.status = Status::discarded, .reason = "in a dry run, " + last.summary};
  return {.symptoms = {last}};
}

KernelRun probe_launches(const Trial& trial, const Inputs& inputs) {
  if (current_device().in_caller) return {.status = Status::probed, .reason = kNeedsOwnProcess};
  const KernelRun run = run_kernel(trial, inputs, {.poison = {0, 0, 0}, .unjudged = true});
  if (run.symptoms.empty()) return {.status = Status::probed, .reason = run.reason};
  const Symptom& last = run.symptoms.back();
  if (last.kind == Kind::launch) return {.symptoms = {last}, .status = Status::probed};
  return {.status = Status::probed, .reason = last.summary};
}

}  // namespace fusecheck

#include "fuzz/runner.h"

#include <future>

#include "harness/checks/checks.h"
#include "harness/common/names.h"
#include "harness/findings/waiving.h"

namespace fusecheck {
namespace {

// All that may excuse a refusal.
std::vector<Oddity> excuses(const Space& space, const Case& subject) {
  std::vector<Oddity> all = find_oddities(space, subject);
  std::erase_if(all, [&](const Oddity& oddity) {
    if (oddity.aspect == Aspect::layout) return oddity.is_gradient;
    return oddity.aspect != Aspect::dtype && oddity.aspect != Aspect::values &&
           !is_circumstance(oddity.need, {Circumstance::tiled, Circumstance::fills_unused});
  });
  const auto is_empty = [](const TensorCase& t) {
    return t.present && element_count(t.shape) == 0;
  };
  if (std::ranges::any_of(subject.arguments, is_empty)) {
    all.push_back({Aspect::option, SizeNeed{}, [&space](Case& c) {
                     std::ranges::copy(space.signature.simplest, c.sizes.begin());
                   }});
  }
  return all;
}

// Where a symptom has no line of its own, the kernels of its phase are the place to look.
void name_kernels(Symptom& symptom, const Trace& trace) {
  constexpr int64_t most = 3;
  const auto has = [&](Place::Part part) {
    return std::ranges::count(symptom.places, part, &Place::part);
  };
  for (const KernelLaunch& launch : trace.launches) {
    if (launch.backward != (symptom.phase == Phase::backward)) continue;
    if (!launch.name.empty() && !contains(symptom.kernels, launch.name))
      symptom.kernels.push_back(launch.name);
    std::vector<Place> found;
    add_places(found, Place::Part::kernel, launch.source);
    if (found.empty() || has(Place::Part::source) > 0) continue;
    found[0].kernel = launch.name;
    if (!contains(symptom.places, found[0]) && has(Place::Part::kernel) < most)
      symptom.places.push_back(found[0]);
  }
}

// The tensor and the trait that a kernel has declined, if the need is one for a layout.
std::optional<std::pair<std::string, TraitKind>> declined_layout(const Need& need) {
  if (const auto* layout = std::get_if<LayoutNeed>(&need))
    return std::pair(layout->tensors[0], layout->example.trait.kind);
  const auto* values = std::get_if<ValuesNeed>(&need);
  if (values == nullptr || values->example.form != ValuesNeed::Example::Form::repeated)
    return std::nullopt;
  return std::pair(values->example.tensor, TraitKind::repeated);
}

}  // namespace

Outcome Runner::run(const Case& subject, const JudgeOptions& options) {
  if (out_of_time()) return {.status = Status::stopped};
  // Only in a new process is the call before the replay the largest so far.
  if (subject.circumstances.calls == Calls::replayed) restart();
  Outcome outcome = worker_.run(
      space_.info.name,
      mutant ? Task(PlantTask{subject, *mutant, options.measures}) : JudgeTask{subject, options},
      limits);
  if (strict_ && outcome.status == Status::declined) {
    outcome.status = Status::judged;
    outcome.symptoms.push_back(exception_symptom(
        Phase::forward,
        {.message = outcome.reason.arguments[0], .source = outcome.reason.arguments[1]}));
  }
  std::erase_if(outcome.symptoms,
                [&](const Symptom& symptom) { return space_.skips(symptom.kind); });
  for (Symptom& symptom : outcome.symptoms) name_kernels(symptom, outcome.trace);
  if (waivers != nullptr && !outcome.symptoms.empty())
    sort_by_waivers(*waivers, with_fitted_gradients(subject, outcome), strict_, outcome.symptoms);
  return outcome;
}

Survey Runner::survey(const Case& subject, Measures measures) {
  if (out_of_time()) return {.status = Status::stopped};
  return worker_.survey(space_.info.name, {subject, measures}, limits);
}

void on_each(std::span<Worker> workers, const std::function<void(Worker&)>& work) {
  std::vector<std::future<void>> others;
  for (Worker& worker : workers.subspan(1))
    others.push_back(std::async(std::launch::async, work, std::ref(worker)));
  work(workers[0]);
  for (std::future<void>& other : others) other.get();
}

Attempt run_steered(Runner& runner, const Case& subject, const JudgeOptions& options) {
  Attempt attempt{.outcome = runner.run(subject, options)};
  attempt.subject = with_fitted_gradients(subject, attempt.outcome);
  if (attempt.outcome.status != Status::declined) return attempt;
  attempt.refusals = {attempt.outcome.reason};

  // Starts with none of them, and puts back each that the kernel takes.
  const std::vector<Oddity> oddities = excuses(runner.space(), subject);
  std::vector<bool> kept(oddities.size());
  const auto try_kept = [&] {
    Case candidate = subject;
    for (size_t i = 0; i < oddities.size(); ++i) {
      if (!kept[i]) oddities[i].remove(candidate);
    }
    resolve(runner.space(), candidate);
    Outcome outcome = runner.run(candidate, options);
    // A worker reports each line once, so those of every try are kept.
    std::vector<KernelLines>& lines = attempt.outcome.trace.lines;
    std::ranges::move(outcome.trace.lines, std::back_inserter(lines));
    if (outcome.status == Status::declined) {
      if (!contains(attempt.refusals, outcome.reason)) attempt.refusals.push_back(outcome.reason);
      return false;
    }
    outcome.trace.lines = std::move(lines);
    attempt.subject = with_fitted_gradients(std::move(candidate), outcome);
    attempt.outcome = std::move(outcome);
    return true;
  };
  if (oddities.empty() || !try_kept() || options.measures != Measures::none) return attempt;
  for (size_t i = 0; i < oddities.size() && attempt.outcome.symptoms.empty(); ++i) {
    if (runner.out_of_time()) break;
    kept[i] = true;
    kept[i] = try_kept();
    if (!kept[i]) attempt.declined.push_back(oddities[i].need);
  }
  return attempt;
}

TargetRecord new_record(const Space& space) {
  TargetRecord record{
      .name = space.info.name, .signature = space.info.signature, .notes = space.info.notes};
  for (const TensorParameter& tensor : space.signature.tensors)
    layouts_of(record.reach, tensor.name);
  return record;
}

void count(TargetRecord& record, const Attempt& attempt) {
  count(record, attempt.outcome);
  for (const Reason& refusal : attempt.refusals) {
    // One check's message often quotes the sizes, so its first stands for all.
    const auto same_line = std::ranges::find_if(record.refusals, [&](const auto& entry) {
      const Names& known = entry.first.arguments;
      return known.size() == 2 && !known[1].empty() && known[1] == refusal.arguments[1];
    });
    count(record.refusals, same_line != record.refusals.end() ? same_line->first : refusal);
  }
  for (const Need& need : attempt.declined) {
    ++record.declined[declined_key(need)];
    if (const auto layout = declined_layout(need))
      ++layouts_of(record.reach, layout->first)[name_of(layout->second)].declined;
  }
  if (attempt.outcome.status != Status::judged) return;
  for_each_tensor(attempt.subject, [&](const TensorCase& tensor, bool, size_t) {
    for (const std::string& layout : layout_names(tensor)) {
      LayoutCount& cell = layouts_of(record.reach, tensor.name)[layout];
      ++(attempt.outcome.symptoms.empty() ? cell.passed : cell.failed);
    }
  });
}

}  // namespace fusecheck

#include "fuzz/runner.h"

#include <future>

#include "harness/checks/checks.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

// All that may excuse a refusal.
std::vector<Oddity> excuses(const Space& space, const Case& subject) {
  std::vector<Oddity> all = find_oddities(space, subject);
  std::erase_if(all, [&](const Oddity& oddity) {
    if (oddity.aspect == Aspect::layout) return oddity.key.starts_with("upstream gradient ");
    return oddity.aspect != Aspect::dtype && oddity.aspect != Aspect::values &&
           oddity.key != "tiled";
  });
  const auto is_empty = [](const TensorCase& t) {
    return t.present && element_count(t.shape) == 0;
  };
  if (std::ranges::any_of(subject.arguments, is_empty)) {
    all.push_back({Aspect::option, "an empty input", "", [&space](Case& c) {
                     std::ranges::copy(space.signature.simplest, c.sizes.begin());
                   }});
  }
  return all;
}

// Where a symptom has no line of its own, the kernels of its phase are the place to look.
void name_kernels(Symptom& symptom, const Trace& trace) {
  constexpr size_t most = 3;
  if (std::ranges::count(symptom.details, "source", &Detail::label) > 0) return;
  const bool backward =
      symptom.summary.starts_with("backward") || symptom.summary.starts_with("gradient");
  std::vector<std::string> places;
  for (const KernelLaunch& launch : trace.launches) {
    const std::string place = launch.source + " (" + launch.name + ")";
    if (launch.backward == backward && !launch.source.empty() && !contains(places, place) &&
        places.size() < most)
      places.push_back(place);
  }
  for (std::string& place : places) symptom.details.push_back({"kernel", std::move(place)});
}

}  // namespace

Outcome Runner::run(Case& subject, Request request) {
  if (out_of_time()) return {.status = Status::stopped};
  const Stopwatch clock;
  request.target = space_.info.name;
  request.subject = subject;
  // Only in a new process is the call before the replay the largest so far.
  if (subject.circumstances.calls == Calls::replayed && !request.survey) restart();
  Outcome outcome = worker_.run(std::move(request), limits);
  outcome.seconds = clock.seconds();
  if (!outcome.gradients.empty()) subject.gradients = outcome.gradients;
  if (strict_ && outcome.status == Status::declined) {
    outcome.status = Status::judged;
    outcome.symptoms.push_back(exception_symptom("forward", outcome.reason));
  }
  std::erase_if(outcome.symptoms, [&](const Symptom& symptom) {
    return contains(space_.info.skip, name_of(symptom.kind));
  });
  for (Symptom& symptom : outcome.symptoms) name_kernels(symptom, outcome.trace);
  return outcome;
}

void on_each(std::span<Worker> workers, const std::function<void(Worker&)>& work) {
  std::vector<std::future<void>> others;
  for (Worker& worker : workers.subspan(1))
    others.push_back(std::async(std::launch::async, work, std::ref(worker)));
  work(workers[0]);
  for (std::future<void>& other : others) other.get();
}

Attempt run_steered(Runner& runner, Case subject, const Request& request) {
  Attempt attempt{subject};
  attempt.outcome = runner.run(attempt.subject, request);
  if (attempt.outcome.status != Status::declined) return attempt;

  // Starts with none of them, and puts back each that the kernel takes.
  const std::vector<Oddity> oddities = excuses(runner.space(), subject);
  std::vector<bool> kept(oddities.size());
  const auto try_kept = [&] {
    Case candidate = subject;
    for (size_t i = 0; i < oddities.size(); ++i) {
      if (!kept[i]) oddities[i].remove(candidate);
    }
    resolve(runner.space(), candidate);
    Outcome outcome = runner.run(candidate, request);
    // A worker reports each line once, so those of every try are kept.
    std::vector<KernelLines>& lines = attempt.outcome.trace.lines;
    std::ranges::move(outcome.trace.lines, std::back_inserter(lines));
    if (outcome.status == Status::declined) return false;
    outcome.trace.lines = std::move(lines);
    attempt.subject = std::move(candidate);
    attempt.outcome = std::move(outcome);
    return true;
  };
  if (oddities.empty() || !try_kept() || request.metered) return attempt;
  for (size_t i = 0; i < oddities.size() && attempt.outcome.symptoms.empty(); ++i) {
    if (runner.out_of_time()) break;
    kept[i] = true;
    kept[i] = try_kept();
    if (!kept[i]) attempt.declined.push_back(oddities[i].key);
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
  for (const std::string& key : attempt.declined) {
    count(record.declined, key);
    const size_t space = key.find(' ');
    if (space != std::string::npos && from_name<TraitKind>(key.substr(space + 1)))
      ++layouts_of(record.reach, key.substr(0, space))[key.substr(space + 1)].declined;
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

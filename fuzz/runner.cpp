#include "fuzz/runner.h"

#include "harness/checks/checks.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

// All that may excuse a refusal.
std::vector<Oddity> excuses(const Space& space, const Case& subject) {
  std::vector<Oddity> all = find_oddities(space, subject);
  std::erase_if(all, [&](const Oddity& oddity) {
    if (oddity.aspect == Aspect::layout) return oddity.key.starts_with("upstream gradient ");
    return oddity.aspect != Aspect::dtype && oddity.aspect != Aspect::values;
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

}  // namespace

Outcome Runner::run(Case& subject, Request request) {
  request.target = space_.info.name;
  request.subject = subject;
  Outcome outcome = worker_.run(std::move(request));
  if (!outcome.gradients.empty()) subject.gradients = outcome.gradients;
  if (strict_ && outcome.status == Status::declined) {
    outcome.status = Status::judged;
    outcome.symptoms.push_back(exception_symptom("forward", outcome.reason));
  }
  std::erase_if(outcome.symptoms, [&](const Symptom& symptom) {
    return contains(space_.info.skip, name_of(symptom.kind));
  });
  return outcome;
}

Attempt run_steered(Runner& runner, Case subject) {
  Attempt attempt{subject};
  attempt.outcome = runner.run(attempt.subject);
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
    Outcome outcome = runner.run(candidate);
    if (outcome.status == Status::declined) return false;
    attempt.subject = std::move(candidate);
    attempt.outcome = std::move(outcome);
    return true;
  };
  if (!try_kept()) return attempt;
  for (size_t i = 0; i < oddities.size() && attempt.outcome.symptoms.empty(); ++i) {
    kept[i] = true;
    kept[i] = try_kept();
    if (!kept[i]) attempt.declined.push_back(oddities[i].key);
  }
  return attempt;
}

}  // namespace fusecheck

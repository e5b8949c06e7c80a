#include "fuzz/investigation.h"

#include "fuzz/survey.h"
#include "harness/shrink/shrinker.h"

namespace fusecheck {
namespace {

// How a failure can be brought about again.
struct Recipe {
  int tries = 1;
  bool fresh_worker = false;
};

RunCase run_by(Runner& runner, const Symptom& held, Recipe recipe, bool impatient) {
  return [&runner, held, recipe, impatient](Case& subject) {
    Outcome outcome;
    for (int i = 0; i < recipe.tries && same_failure(outcome, held) == nullptr; ++i) {
      if (recipe.fresh_worker) runner.restart();
      outcome = runner.run(subject, {.impatient = impatient});
    }
    return outcome;
  };
}

std::optional<Recipe> find_recipe(Runner& runner, const Failure& failure) {
  // Only a real wait confirms a hang, and that is left for the shrunk case.
  const bool hangs = failure.symptom.kind == Kind::hang;
  const int first_tries = failure.symptom.kind == Kind::nondeterministic ? 3 : 1;
  for (const Recipe recipe : {Recipe{first_tries}, Recipe{6}, Recipe{1, true}}) {
    Case subject = failure.subject;
    if (same_failure(run_by(runner, failure.symptom, recipe, hangs)(subject), failure.symptom) !=
        nullptr) {
      return recipe;
    }
  }
  return std::nullopt;
}

// A few reruns tell whether it fails every time, and more of them how often.
void measure_reproduction(Runner& runner, Recipe recipe, Finding& finding) {
  const int64_t few = finding.symptom.costly || recipe.fresh_worker ? 2 : 8;
  const RunCase run = run_by(runner, finding.symptom, {1, recipe.fresh_worker}, false);
  const Stopwatch clock;
  while (finding.reruns < (finding.reproduced == finding.reruns ? few : 5 * few) &&
         clock.seconds() < (finding.reproduced == finding.reruns ? 1 : 20)) {
    Case subject = finding.subject;
    ++finding.reruns;
    if (same_failure(run(subject), finding.symptom) != nullptr) ++finding.reproduced;
  }
}

std::optional<Failure> fails_afresh(Runner& runner, const Case& subject, const Symptom& symptom) {
  return Probe(run_by(runner, symptom, {1, true}, false), symptom, {}).fails(subject);
}

// It never fails again, or fails every time here and not in a new process. A new process may cost a
// whole import, so only the kinds that stale memory gives are put to that test.
bool may_owe_to_earlier_cases(Runner& runner, const Finding& finding,
                              std::optional<Recipe> recipe) {
  const Kind kind = finding.symptom.kind;
  if (finding.symptom.costly ||
      !(is_numeric(kind) || kind == Kind::uninitialized || kind == Kind::bounds))
    return false;
  if (!recipe) return true;
  return !recipe->fresh_worker && finding.reruns > 1 && finding.reproduced == finding.reruns &&
         !fails_afresh(runner, finding.subject, finding.symptom);
}

// The case, with other calls of its own that bring the failure about in a new process.
std::optional<Failure> find_sequence(Runner& runner, const Failure& failure) {
  const Stopwatch clock;
  Case subject = failure.subject;
  for (const Calls calls : {Calls::after_smaller, Calls::interleaved}) {
    subject.circumstances.calls = calls;
    // The schedule also decides which size the other call changes.
    for (size_t size = 0; size < std::max<size_t>(subject.sizes.size(), 1) && clock.seconds() < 20;
         ++size) {
      subject.circumstances.schedule = size;
      if (std::optional<Failure> found = fails_afresh(runner, subject, failure.symptom))
        return found;
    }
  }
  return std::nullopt;
}

// Shrinks and explains, if there is a recipe.
std::optional<Investigation> follow(Runner& runner, const Failure& failure,
                                    std::optional<Recipe> recipe) {
  const bool hangs = failure.symptom.kind == Kind::hang;
  Investigation result{{failure.symptom, failure.subject}};
  Finding& finding = result.finding;
  if (!recipe) {
    if (hangs) return std::nullopt;
    measure_reproduction(runner, {}, finding);
    finding.symptom.details.push_back(
        {"note", "it is too rare to shrink, or depends on earlier calls"});
    return result;
  }
  Probe probe(run_by(runner, failure.symptom, *recipe, hangs), failure.symptom, {});
  std::optional<Failure> smallest = shrink(runner.space(), failure, probe);
  if (hangs) {
    Probe patient(run_by(runner, failure.symptom, *recipe, false), failure.symptom,
                  {.seconds = 1e9});
    smallest = patient.fails(smallest->subject);
    if (!smallest) smallest = patient.fails(failure.subject);
    if (!smallest) return std::nullopt;
  }
  finding = {smallest->symptom, smallest->subject};
  probe.renew({.runs = 300, .seconds = 20});
  result.needs = explain(runner.space(), finding.subject,
                         name_output_dimensions(runner, finding.subject), probe);
  finding.explained = !probe.exhausted();
  if (!hangs) measure_reproduction(runner, *recipe, finding);
  if (recipe->fresh_worker && finding.subject.circumstances.calls == Calls::once)
    finding.needs.emplace_back("the first call in a process");
  return result;
}

}  // namespace

std::optional<Investigation> investigate(Runner& runner, const Failure& failure) {
  const Stopwatch clock;
  const std::optional<Recipe> recipe = find_recipe(runner, failure);
  std::optional<Investigation> result = follow(runner, failure, recipe);
  if (!result) return std::nullopt;
  const Finding& first = result->finding;
  if (may_owe_to_earlier_cases(runner, first, recipe)) {
    const bool steady = recipe.has_value();
    result->stateful = steady;
    if (const std::optional<Failure> sequence = find_sequence(runner, failure)) {
      result = follow(runner, *sequence, Recipe{1, true});
      result->stateful = true;
    } else if (steady) {
      result->finding.symptom.details.push_back(
          {"note", "it fails only after other calls in the same process"});
    }
  }
  Finding& finding = result->finding;
  for (const Need& need : result->needs) finding.needs.push_back(need.text);
  finding.first_map = failure.symptom.map;
  finding.likely = likely_cause(finding.symptom, result->needs);
  finding.warning = is_warning(finding.symptom, finding.subject, runner.strict());
  finding.shrink_seconds = clock.seconds();
  return result;
}

}  // namespace fusecheck

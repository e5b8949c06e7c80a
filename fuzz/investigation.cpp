#include "fuzz/investigation.h"

#include "fuzz/survey.h"
#include "harness/shrink/shrinker.h"

namespace fusecheck {
namespace {

constexpr double kShareForShrinking = 0.65;  // the rest is for explaining
// To stop a case costs the worker all that it has compiled, so one that has begun may end late.
constexpr double kGraceSeconds = 1.5;
constexpr int64_t kLargeCase = 4096;  // elements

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
    const Outcome outcome = run(subject);
    if (outcome.status == Status::stopped) return;
    ++finding.reruns;
    if (same_failure(outcome, finding.symptom) != nullptr) ++finding.reproduced;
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
  if (finding.symptom.costly || finding.symptom.steady || finding.warning ||
      !(is_numeric(kind) || kind == Kind::uninitialized || kind == Kind::bounds))
    return false;
  if (!recipe) return !runner.out_of_time();
  return !recipe->fresh_worker && finding.reruns > 1 && finding.reproduced == finding.reruns &&
         !fails_afresh(runner, finding.subject, finding.symptom) && !runner.out_of_time();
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

// Only a real wait confirms a hang. That is part of finding it, so only the run's end cuts it
// short.
std::optional<Failure> confirm_hang(Runner& runner, const Failure& found, const Failure& smallest,
                                    Recipe recipe, const Deadline& run_ends) {
  Runner unhurried = runner;
  unhurried.last_start = unhurried.limits.deadline = run_ends;
  const double left = runner.last_start.seconds_left();
  Probe patient(run_by(unhurried, found.symptom, recipe, false), found.symptom,
                {.seconds = kForever});
  std::optional<Failure> confirmed = patient.fails(smallest.subject);
  if (!confirmed) confirmed = patient.fails(found.subject);
  runner.last_start = run_ends.within(left);
  runner.limits.deadline = run_ends.within(left + kGraceSeconds);
  return patient.exhausted() ? found : confirmed;
}

// Shrinks and explains, if there is a recipe.
std::optional<Investigation> follow(Runner& runner, const Failure& failure,
                                    std::optional<Recipe> recipe, const Deadline& run_ends) {
  const bool hangs = failure.symptom.kind == Kind::hang;
  Investigation result{{failure.symptom, failure.subject}};
  Finding& finding = result.finding;
  if (!recipe && runner.out_of_time()) return result;
  if (!recipe) {
    if (hangs) return std::nullopt;
    measure_reproduction(runner, {}, finding);
    finding.symptom.details.push_back(
        {"note", "it is too rare to shrink, or depends on earlier calls"});
    return result;
  }
  Probe probe(run_by(runner, failure.symptom, *recipe, hangs), failure.symptom,
              {.seconds = kShareForShrinking * runner.last_start.seconds_left()});
  std::optional<Failure> smallest = shrink(runner.space(), failure, probe);
  result.minimal = !probe.exhausted();
  if (hangs) smallest = confirm_hang(runner, failure, *smallest, *recipe, run_ends);
  if (!smallest) return std::nullopt;
  finding = {smallest->symptom, smallest->subject};
  probe.renew({.runs = 300, .seconds = kForever});
  result.needs = explain(runner.space(), finding.subject,
                         name_output_dimensions(runner, finding.subject), probe);
  finding.explained = !probe.exhausted();
  if (!hangs) measure_reproduction(runner, *recipe, finding);
  if (recipe->fresh_worker && finding.subject.circumstances.calls == Calls::once)
    finding.needs.emplace_back("the first call in a process");
  return result;
}

}  // namespace

std::optional<Investigation> investigate(const Runner& outer, const Failure& found,
                                         double seconds) {
  const Stopwatch clock;
  const Deadline& run_ends = outer.limits.deadline;
  Runner runner = outer;
  runner.last_start = run_ends.within(seconds);
  runner.limits.deadline = run_ends.within(seconds + kGraceSeconds);
  runner.limits.memory = true;
  Failure failure = found;
  if (largest_argument(found.subject) > kLargeCase && found.symptom.kind != Kind::hang) {
    Probe probe(run_by(runner, found.symptom, {}, false), found.symptom,
                {.seconds = kShareForShrinking * seconds});
    failure = shrink_sizes(runner.space(), found, probe);
  }
  const std::optional<Recipe> recipe = find_recipe(runner, failure);
  std::optional<Investigation> result = follow(runner, failure, recipe, run_ends);
  if (!result) return std::nullopt;
  Finding& first = result->finding;
  first.warning = is_warning(first.symptom, first.subject, runner.strict());
  if (may_owe_to_earlier_cases(runner, first, recipe)) {
    const bool steady = recipe.has_value();
    result->stateful = steady;
    if (const std::optional<Failure> sequence = find_sequence(runner, failure)) {
      result = follow(runner, *sequence, Recipe{1, true}, run_ends);
      result->stateful = true;
    } else if (steady) {
      result->finding.symptom.details.push_back(
          {"note", "it fails only after other calls in the same process"});
    }
  }
  Finding& finding = result->finding;
  finding.warning = is_warning(finding.symptom, finding.subject, runner.strict());
  for (const Need& need : result->needs) finding.needs.push_back(need.text);
  if (!result->minimal && !finding.warning && (recipe || runner.out_of_time())) {
    finding.symptom.details.push_back(
        {"note", "there was no time to shrink it fully; fusecheck shrink goes on from here"});
  } else if (result->minimal && !finding.explained && !finding.warning) {
    finding.symptom.details.push_back(
        {"note", "there was no time to explain it fully; fusecheck shrink goes on from here"});
  }
  finding.first_map = found.symptom.map;
  finding.likely = likely_cause(finding.symptom, result->needs);
  finding.shrink_seconds = clock.seconds();
  return result;
}

}  // namespace fusecheck

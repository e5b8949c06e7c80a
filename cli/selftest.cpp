// The selftest verb: each specimen must be found from scratch, and each correct kernel must pass.
#include <fmt/format.h>

#include "cli/session.h"
#include "cli/verbs.h"
#include "harness/common/files.h"
#include "harness/common/names.h"
#include "kernels/specimens/catalogue.h"

namespace fusecheck {
namespace {

constexpr double kHuntSeconds = 60;
constexpr int64_t kCasesForCorrect = 300;

bool is_expected(const kernels::Specimen& specimen, const Finding& finding, bool on_gpu) {
  const std::string kind = name_of(finding.symptom.kind);
  const std::string words = finding.symptom.summary + "; " + join(finding.needs, "; ");
  return !finding.warning &&
         (kind == specimen.kind || kind == specimen.also || (on_gpu && kind == specimen.on_gpu)) &&
         largest_argument(finding.subject) <= specimen.elements &&
         words.find(specimen.trigger) != std::string::npos;
}

struct Score {
  size_t right = 0;
  size_t all = 0;
  std::vector<std::string> problems;

  void add(Session& session, bool as_expected, std::string problem) {
    session.run.targets.back().as_expected = as_expected;
    ++all;
    right += as_expected ? 1 : 0;
    if (!as_expected) problems.push_back(std::move(problem));
  }
};

void hunt(Session& session, const kernels::Specimen& specimen, const std::string& corpus,
          Score& score) {
  const Arguments& arguments = session.arguments;
  const bool on_gpu = session.run.device == "cuda";
  if (on_gpu && specimen.on_gpu == kernels::kHidden)
    return print(fmt::format("SKIPPED {}: it needs the emulator\n", specimen.name));
  const auto expected = [&](const Finding& finding) {
    return is_expected(specimen, finding, on_gpu);
  };
  session.report(check(session.find("", std::string(specimen.name)).space,
                       session.workers("", arguments.jobs),
                       {.seed = arguments.seed,
                        .seconds = arguments.seconds.value_or(kHuntSeconds),
                        .strict = specimen.strict,
                        .archive = {corpus},
                        .enough = expected}));
  score.add(session, std::ranges::any_of(session.run.targets.back().findings, expected),
            fmt::format("{} was not found as a small {} that says '{}'", specimen.name,
                        specimen.kind, specimen.trigger));
}

}  // namespace

int selftest_verb(const Arguments& arguments) {
  Session session(arguments);
  const std::string corpus = arguments.corpus ? *arguments.corpus : temporary_folder("selftest");
  for (const std::string& name : arguments.operands) session.find("", name);
  const auto is_chosen = [&](std::string_view name) {
    return arguments.operands.empty() || contains(arguments.operands, name);
  };

  Score specimens;
  for (const kernels::Specimen& specimen : kernels::kSpecimens) {
    if (is_chosen(specimen.name)) hunt(session, specimen, corpus, specimens);
  }
  Score correct;
  for (const TargetInfo& info : std::vector(session.targets_of(""))) {
    if (is_specimen(info.name) || !is_chosen(info.name)) continue;
    const FoundTarget target = session.find("", info.name);
    CheckOptions options = session.check_options(target);
    options.archive = {corpus};
    if (std::exchange(options.in_full, false)) options.cases = kCasesForCorrect;
    session.report(check(target.space, session.workers("", arguments.jobs), options));
    correct.add(session, session.run.targets.back().verdict == Verdict::pass,
                info.name + " is correct, and did not pass");
  }

  for (const Score* score : {&specimens, &correct}) {
    for (const std::string& problem : score->problems) print("WRONG " + problem + "\n");
  }
  const bool passed = specimens.problems.empty() && correct.problems.empty();
  print(fmt::format(
      "\nselftest {} on device {}: {} of {} specimens found, {} of {} correct kernels pass\n",
      passed ? "passed" : "failed", session.run.device, specimens.right, specimens.all,
      correct.right, correct.all));
  write_reports(arguments, session.run);
  return passed ? kExitClean : kExitFindings;
}

}  // namespace fusecheck

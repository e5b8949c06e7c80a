// The selftest verb: each specimen must be found from scratch, and each correct kernel must pass.
#include <fmt/format.h>


#include "cli/session.h"
#include "cli/verbs.h"
#include "harness/common/files.h"
#include "harness/common/names.h"
#include "kernels/specimens/catalogue.h"

namespace fusecheck {
namespace {

constexpr int64_t kMaxShrunkElements = 64;
constexpr double kHuntSeconds = 60;

bool is_expected(const kernels::Specimen& specimen, const Finding& finding) {
  const std::string words = finding.symptom.summary + "; " + join(finding.needs, "; ");
  return !finding.warning && name_of(finding.symptom.kind) == specimen.kind &&
         largest_argument(finding.subject) <= kMaxShrunkElements &&
         words.find(specimen.trigger) != std::string::npos;
}

}  // namespace

int selftest_verb(const Arguments& arguments) {
  Session session(arguments);
  const std::string corpus = arguments.corpus ? *arguments.corpus : temporary_folder("selftest");
  const std::span workers = session.workers("", arguments.jobs);
  std::vector<std::string> problems;

  size_t found = 0;
  for (const kernels::Specimen& specimen : kernels::kSpecimens) {
    const FoundTarget target = session.find("", std::string(specimen.name));
    const auto expected = [&](const Finding& finding) { return is_expected(specimen, finding); };
    session.report(check(target.space, workers,
                         {.seed = arguments.seed,
                          .seconds = arguments.seconds.value_or(kHuntSeconds),
                          .archive = {corpus},
                          .enough = expected}));
    TargetRecord& record = session.run.targets.back();
    if (record.as_expected.emplace(std::ranges::any_of(record.findings, expected))) {
      ++found;
    } else {
      problems.push_back(fmt::format("{} was not found as a small {} that says '{}'", specimen.name,
                                     specimen.kind, specimen.trigger));
    }
  }

  size_t passed = 0;
  for (const TargetInfo& info : std::vector(session.targets_of(""))) {
    if (is_specimen(info.name)) continue;
    const FoundTarget target = session.find("", info.name);
    CheckOptions options = session.check_options(target);
    options.archive = {corpus};
    session.report(check(target.space, workers, options));
    TargetRecord& record = session.run.targets.back();
    if (record.as_expected.emplace(record.verdict == Verdict::pass)) {
      ++passed;
    } else {
      problems.push_back(info.name + " is correct, and did not pass");
    }
  }

  for (const std::string& problem : problems) print("WRONG " + problem + "\n");
  print(fmt::format(
      "\nselftest {} on device {}: {} of {} specimens found, {} of {} correct kernels pass\n",
      problems.empty() ? "passed" : "failed", session.run.device, found, kernels::kSpecimens.size(),
      passed, session.run.targets.size() - kernels::kSpecimens.size()));
  write_reports(arguments, session.run);
  return problems.empty() ? kExitClean : kExitFindings;
}

}  // namespace fusecheck

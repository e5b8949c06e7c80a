// The fuzz verb: a campaign for each target, here or on a cluster.
#include "cli/cluster.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "fuzz/campaign.h"
#include "fuzz/guide.h"
#include "harness/worker/groups.h"

namespace fusecheck {
namespace {

constexpr double kSecondsBetweenRecords = 3;

TargetRecord fuzz_here(Session& session, const FoundTarget& target, CheckOptions options,
                       const std::atomic<bool>& interrupted) {
  ProgressLine progress(target.space.info.name, true);
  options.interrupted = &interrupted;
  options.announce = [&](const Finding& finding) { progress.announce(finding); };
  Stopwatch since_saved;
  return run_campaign(
      target.space, session.workers(target.plugin, session.arguments.jobs), options,
      [&](const TargetRecord& record) {
        if (progress.show(record) || since_saved.seconds() >= kSecondsBetweenRecords) {
          save_record(options.archive.corpus, session.run, record);
          since_saved = {};
        }
      });
}

}  // namespace

int fuzz_verb(const Arguments& arguments) {
  if (!arguments.ray) require_libfuzzer();
  Session session(arguments);
  auto plan = session.plan_searches();
  const std::atomic<bool>& interrupted = catch_interrupt();
  for (; !plan.empty(); plan = session.plan_next_gpu(interrupted)) {
    if (arguments.ray) {
      fuzz_on_cluster(session, plan, interrupted);
      continue;
    }
    for (const auto& [target, options] : plan) {
      TargetRecord record =
          interrupted ? new_record(target.space) : fuzz_here(session, target, options, interrupted);
      conclude(record, options);
      session.report(std::move(record), target.plugin);
    }
  }
  return session.finish();
}

}  // namespace fusecheck

// The verbs that take targets: list and check.
#include <csignal>

#include "cli/progress.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "harness/worker/groups.h"

namespace fusecheck {
namespace {

TargetRecord check_one(Session& session, const FoundTarget& target, CheckOptions options,
                       const std::atomic<bool>& interrupted) {
  ProgressLine progress(target.space.info.name, false);
  options.interrupted = &interrupted;
  options.announce = [&](const Finding& finding) { progress.announce(finding); };
  return check(target.space, session.workers(target.plugin, session.arguments.jobs), options,
               [&](const TargetRecord& so_far) { progress.show(so_far); });
}

}  // namespace

int list_verb(const Arguments& arguments) {
  Session session({.device = "emulator", .gpus = arguments.gpus});
  for (const std::string& plugin :
       arguments.operands.empty() ? std::vector<std::string>{""} : arguments.operands) {
    std::vector<TargetInfo> targets = session.targets_of(plugin);
    std::ranges::sort(targets, {}, &TargetInfo::name);
    for (const TargetInfo& target : targets) print(target.name + "\n");
  }
  return kExitClean;
}

int check_verb(const Arguments& arguments) {
  Session session(arguments);
  auto plan = session.plan_searches();
  const std::atomic<bool>& interrupted = catch_interrupt();
  for (; !plan.empty(); plan = session.plan_next_gpu(interrupted)) {
    for (auto& [target, options] : plan)
      session.report(check_one(session, target, options, interrupted), target.plugin);
  }
  const int status = session.finish();
  // A shell stops its script only if the signal itself ends the command.
  if (interrupted) std::raise(SIGINT);
  return status;
}

}  // namespace fusecheck

// The verbs that take targets: list and check.

#include "cli/session.h"
#include "cli/verbs.h"
#include "harness/worker/groups.h"

namespace fusecheck {

int list_verb(const Arguments& arguments) {
  Session session({.device = "emulator", .gpus = arguments.gpus});
  for (const std::string& plugin :
       arguments.operands.empty() ? std::vector<std::string>{""} : arguments.operands) {
    std::vector<TargetInfo> targets = session.targets_of(plugin);
    std::ranges::sort(targets, {}, &TargetInfo::name);
    for (const TargetInfo& target : targets) {
      if (has_other_rules(target)) continue;
      print(target.name + "\n");
      if (!target.error.empty())
        std::fprintf(stderr, "fusecheck: target %s: %s\n", target.name.c_str(),
                     target.error.c_str());
    }
  }
  return kExitClean;
}

int check_verb(const Arguments& arguments) {
  Session session(arguments);
  const std::atomic<bool>& interrupted = catch_interrupt();
  for (auto plan = session.plan_searches(); !plan.empty(); plan = session.plan_next_gpu()) {
    for (auto& [target, options] : plan)
      session.report(session.check(target, options), target.plugin);
  }
  const int status = session.finish();
  if (interrupted) end_by_interrupt();
  return status;
}

}  // namespace fusecheck

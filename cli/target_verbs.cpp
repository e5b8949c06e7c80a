// The verbs that take targets: list and check.
#include "cli/session.h"
#include "cli/verbs.h"

namespace fusecheck {

int list_verb(const Arguments& arguments) {
  Session session({.device = "emulator"});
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
  for (const auto& [target, options] : session.plan_searches()) {
    session.report(check(target.space, session.workers(target.plugin, arguments.jobs), options));
  }
  return session.finish();
}

}  // namespace fusecheck

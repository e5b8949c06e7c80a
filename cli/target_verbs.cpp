// The verbs that take targets: list and check.
#include <fmt/format.h>

#include "cli/session.h"
#include "cli/verbs.h"
#include "harness/common/error.h"

namespace fusecheck {
namespace {

// A damaged file is an error. One that an earlier signature wrote is only passed over.
std::vector<Case> stored_cases(const Archive& archive, const Space& space) {
  std::vector<Case> cases;
  for (const std::filesystem::path& path : corpus_files(archive.corpus, space.info.name)) {
    CaseFile file = load_case_file(path);
    try {
      adopt(space, file.subject);
      cases.push_back(std::move(file.subject));
    } catch (const InputError& error) {
      fmt::print(stderr, "fusecheck: {} does not fit {}, and is passed over: {}\n", path.string(),
                 space.info.name, error.what());
    }
  }
  return cases;
}

}  // namespace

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
  std::vector<FoundTarget> targets;
  if (!arguments.origin.empty()) {
    targets = session.find_all(arguments.origin);
  } else if (arguments.operands.empty()) {
    targets = session.find_all("");
    std::erase_if(targets,
                  [](const FoundTarget& target) { return is_specimen(target.space.info.name); });
  }
  for (const std::string& spec : arguments.operands)
    std::ranges::move(session.find(spec), std::back_inserter(targets));
  // Every name and file is checked before anything runs.
  std::vector<std::pair<FoundTarget, CheckOptions>> plan;
  for (FoundTarget& target : targets) {
    CheckOptions options = session.check_options(target);
    options.stored = stored_cases(options.archive, target.space);
    plan.emplace_back(std::move(target), std::move(options));
  }
  for (const auto& [target, options] : plan) {
    session.report(check(target.space, session.workers(target.plugin, arguments.jobs), options));
  }
  return session.finish();
}

}  // namespace fusecheck

// The driver program.

#include <csignal>
#include <cstdio>
#include <map>

#include "cli/outputs.h"
#include "cli/verbs.h"
#include "harness/worker/groups.h"

int main(int argc, char** argv) {
  using namespace fusecheck;
  std::variant<Arguments, int> parsed;
  try {
    parsed = parse_arguments(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    const auto& arguments = std::get<Arguments>(parsed);
    // Were it ignored, as it can be inherited, no exit status would come.
    std::signal(SIGCHLD, SIG_DFL);
    end_groups_on_signals();
    std::signal(SIGXFSZ, SIG_IGN);  // a file that may not grow is an error like a full disk
    const std::map<std::string, int (*)(const Arguments&)> verbs{
        {"list", list_verb},     {"check", check_verb},   {"replay", replay_verb},
        {"shrink", shrink_verb}, {"show", show_verb},     {"selftest", selftest_verb},
        {"fuzz", fuzz_verb},     {"report", report_verb}, {"keep", keep_verb},
        {"merge", merge_verb},   {"prune", prune_verb},   {"mutate", mutate_verb},
        {"audit", audit_verb},   {"grade", grade_verb}};
    return verbs.at(arguments.verb)(arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fusecheck: %s\n", error.what());
    if (const auto* arguments = std::get_if<Arguments>(&parsed))
      write_failed_junit(*arguments, error.what());
    return kExitBadInput;
  }
}

// The verb grade. python/fusecheck/grading/ keeps the warm process and the limits, and comes back
// here for each answer.
#include <cstdlib>

#include "cli/device_choice.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "cli/workers.h"
#include "harness/common/json.h"
#include "reports/answers.h"

namespace fusecheck {
namespace {

constexpr double kSecondsForShrinking = 2;  // the verdict is known by then

class WarmStarter : public Starter {
 public:
  WarmStarter(int connection, std::string plugin)
      : connection_(connection), plugin_(std::move(plugin)) {}

  pid_t start(int socket, int progress_page, int log) override {
    if (const std::optional<pid_t> group =
            ask_for_worker(connection_, plugin_, socket, progress_page, log))
      return *group;
    throw InputError("the process that makes its workers has gone");
  }
  std::optional<int> death() override { return std::nullopt; }
  bool can_restart() const override { return true; }

 private:
  int connection_;
  std::string plugin_;
};

Json grade_one(Arguments arguments) {
  const Json entry = Json::parse(arguments.entry);
  const std::string answer = entry.at("answer");
  if (entry.contains("task")) arguments.against = entry["task"];
  arguments.precision = entry.value("precision", arguments.precision);
  arguments.eval = entry.value("eval", arguments.eval);
  arguments.copy_weights = entry.value("copy_weights", arguments.copy_weights);
  arguments.jobs = 1;
  arguments.first = true;
  const std::string plugin = answer_plugin(arguments, answer);
  Session session(arguments);
  session.is_quiet = true;
  const Session::Loan loan(session, plugin,
                           std::make_shared<WarmStarter>(arguments.warm_socket, plugin));
  try {
    const FoundTarget target = session.find(plugin, session.targets_of(plugin).at(0).name);
    CheckOptions options = session.check_options(target);
    options.shrinking = kSecondsForShrinking;
    options.archive.corpus = arguments.corpus.value_or("");
    TargetRecord record = session.check(target, options);
    session.excuse(record);
    return grade_json(record);
  } catch (const LoadError& error) {
    Json line = grade_json({.verdict = error.of_a_target ? Verdict::fail : Verdict::inconclusive});
    line["reason"] = error.what();
    return line;
  }
}

[[noreturn]] void become_grader(const Arguments& arguments) {
  const Session checked(arguments);  // so that a bad option is said once, and at once
  compile_for_pytorch(checked.device);
  const Json plan{{"manifest", arguments.operands[0]},
                  {"out", *arguments.out},
                  {"jobs", arguments.jobs},
                  {"confined", !arguments.unconfined},
                  {"seconds", arguments.time_limit},
                  {"gibibytes", arguments.memory_limit},
                  {"corpus", arguments.corpus.value_or("")},
                  {"driver", std::filesystem::read_symlink("/proc/self/exe")},
                  {"words", arguments.words}};
  setenv(kGpuVariable, name_of(checked.gpu()).c_str(), 1);
  std::vector<std::string> words = python_worker();
  words[1] = python_package() / "grading/main.py";
  words.insert(words.end(), {library_folder(), checked.device, write_json(plan, false)});
  become(std::move(words));
}

}  // namespace

int grade_verb(const Arguments& arguments) {
  if (arguments.entry.empty()) become_grader(arguments);
  print(write_json(grade_one(arguments), false) + "\n");
  return kExitClean;
}

}  // namespace fusecheck

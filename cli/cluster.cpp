#include "cli/cluster.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "cli/device_choice.h"
#include "cli/workers.h"
#include "harness/common/files.h"
#include "harness/common/json.h"
#include "harness/worker/groups.h"
#include "harness/worker/spawn.h"
#include "reports/json.h"

namespace fusecheck {

namespace fs = std::filesystem;

namespace {

struct ScratchFolder {
  fs::path path = temporary_folder("ray");
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

Json describe_plan(const Arguments& arguments, Gpu gpu,
                   const std::vector<std::pair<FoundTarget, CheckOptions>>& plan) {
  // The shards have neither the baseline nor the level, so they would stop at a finding that does
  // not fail.
  const bool first = arguments.first && !arguments.baseline && arguments.fail_on == Level::extreme;
  if (arguments.first && !first && !arguments.seconds && !arguments.cases)
    throw InputError(
        "with --ray and --baseline or --fail-on, --first cannot end the campaign; give --time");
  Json flags{"--timeout", std::to_string(arguments.timeout), "--gpu", name_of(gpu)};
  if (arguments.strict) flags.push_back("--strict");
  if (arguments.large) flags.push_back("--large");
  if (arguments.deterministic) flags.push_back("--deterministic");
  if (arguments.batch_invariant) flags.push_back("--batch-invariant");
  Json json{{"address", *arguments.ray},
            {"libraries", library_folder()},
            {"corpus", arguments.corpus_folder()},
            {"device", arguments.device},
            {"seed", arguments.seed},
            {"jobs", arguments.jobs},
            {"first", first},
            {"flags", flags}};
  for (const auto& [target, options] : plan) {
    const std::string& name = target.space.info.name;
    json["seconds"] = options.seconds ? Json(*options.seconds) : Json();
    json["cases"] = options.cases ? Json(*options.cases) : Json();
    json["targets"].push_back({{"name", name},
                               {"file", target.plugin},
                               {"folder", operation_folder("", name)},
                               {"record", record_path("", name)}});
  }
  return json;
}

int run_script(const fs::path& folder, const std::atomic<bool>& interrupted) {
  std::vector<std::string> words = python_worker();
  words[1] = fs::path(words[1]).replace_filename("_cluster.py");
  words.push_back(folder);
  const pid_t child = spawn(words, {}, {{.to = STDIN_FILENO}});
  int status = 0;
  for (bool told = false; waitpid(child, &status, WNOHANG) == 0; usleep(50'000)) {
    if (interrupted && !std::exchange(told, true)) kill(child, SIGINT);
  }
  end_group(child);
  return status;
}

}  // namespace

void fuzz_on_cluster(Session& session,
                     const std::vector<std::pair<FoundTarget, CheckOptions>>& plan,
                     const std::atomic<bool>& interrupted) {
  const ScratchFolder folder;
  write_file(folder.path / "plan",
             write_json(describe_plan(session.arguments, session.gpu(), plan), false));
  if (run_script(folder.path, interrupted) != 0)
    throw InputError("the campaign on " + *session.arguments.ray +
                     " stopped; the cases so far are in the corpus");
  std::vector<TargetRecord> records;
  std::set<std::string> devices;
  for (const auto& [target, options] : plan) {
    TargetRecord record = new_record(target.space);
    for (const fs::path& path : case_files(folder.path / std::to_string(records.size()))) {
      const RunRecord shard = load_record(path);
      devices.insert(shard.device);
      merge(record, shard.targets.at(0));
    }
    conclude(record, options);
    records.push_back(std::move(record));
  }
  if (!devices.empty()) session.run.device = devices.contains("cuda") ? "cuda" : "emulator";
  for (TargetRecord& record : records) {
    if (devices.size() > 1)
      record.notes.emplace_back("the cluster ran it on GPUs and on the emulator");
    session.report(std::move(record));
  }
}

}  // namespace fusecheck

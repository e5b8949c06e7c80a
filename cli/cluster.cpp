#include "cli/cluster.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "cli/device_choice.h"
#include "cli/workers.h"
#include "harness/common/files.h"
#include "harness/common/json.h"
#include "harness/findings/identity.h"
#include "harness/worker/groups.h"
#include "harness/worker/spawn.h"
#include "reports/json.h"

namespace fusecheck {

namespace fs = std::filesystem;

namespace {

constexpr size_t kMaxErrorBytes = size_t{1} << 16U;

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

int run_script(const fs::path& folder) {
  std::vector<std::string> words = python_worker();
  words[1] = python_package() / "cluster/head.py";
  words.push_back(folder);
  const pid_t child = spawn(words, {}, {{.to = STDIN_FILENO}});
  int status = 0;
  for (bool told = false; waitpid(child, &status, WNOHANG) == 0; usleep(50'000)) {
    if (was_interrupted() && !std::exchange(told, true)) kill(child, SIGINT);
  }
  end_group(child);
  return status;
}

std::set<fs::path> saved_cases(const Session& session, const FoundTarget& target) {
  const std::vector<fs::path> files =
      case_files(operation_folder(session.arguments.corpus_folder(), target.name));
  return {files.begin(), files.end()};
}

// A finding's case comes to the head sooner than the record that has it.
void add_unrecorded(TargetRecord& record, const fs::path& path, bool strict) {
  const CaseFile file = load_case_file(path);
  if (!file.kind || std::ranges::count(record.findings, file.subject, &Finding::subject) > 0)
    return;
  add_finding(record.findings, finding_in(file, path, strict));
}

}  // namespace

void fuzz_on_cluster(Session& session,
                     const std::vector<std::pair<FoundTarget, CheckOptions>>& plan) {
  const ScratchFolder folder;
  write_file(folder.path / "plan",
             write_json(describe_plan(session.arguments, session.gpu(), plan), false));
  std::vector<std::set<fs::path>> earlier;
  earlier.reserve(plan.size());
  for (const auto& [target, options] : plan) earlier.push_back(saved_cases(session, target));
  const bool has_ended = run_script(folder.path) == 0;
  if (!has_ended && !fs::exists(folder.path / "begun"))
    throw InputError("the campaign on " + *session.arguments.ray + " did not begin");
  std::vector<TargetRecord> records;
  std::set<std::string> devices;
  for (const auto& [target, options] : plan) {
    TargetRecord record = new_record(target.space);
    const fs::path own = folder.path / std::to_string(records.size());
    for (const fs::path& path : case_files(own)) {
      const RunRecord shard = load_record(path);
      devices.insert(shard.device);
      merge(record, shard.targets.at(0));
    }
    if (fs::exists(own / "error")) {
      record.cut_short = {{Why::unusable, {read_file(own / "error", kMaxErrorBytes)}}};
    } else if (!fs::exists(own / "ended")) {
      record.cut_short = {{Why::nodes_lost}};
      for (const fs::path& path : saved_cases(session, target)) {
        if (!earlier[records.size()].contains(path)) add_unrecorded(record, path, options.strict);
      }
    }
    conclude(record, options);
    records.push_back(std::move(record));
  }
  if (!devices.empty())
    session.device = session.run.device = devices.contains("cuda") ? "cuda" : "emulator";
  for (TargetRecord& record : records) {
    if (devices.size() > 1)
      record.notes.emplace_back("the cluster ran it on GPUs and on the emulator");
    session.report(std::move(record));
  }
}

}  // namespace fusecheck

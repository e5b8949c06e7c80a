// The verbs that look after a corpus: keep, merge, prune and report.
#include <fmt/format.h>

#include "cli/session.h"
#include "cli/verbs.h"
#include "fuzz/grown_corpus.h"
#include "harness/common/error.h"
#include "harness/common/files.h"
#include "reports/json.h"
#include "reports/terminal.h"
#include "reports/words.h"

namespace fusecheck {

namespace fs = std::filesystem;

namespace {

void require_folder(const std::string& path) {
  if (std::error_code ignored; !fs::is_directory(path, ignored))
    throw InputError(path + " is not a folder");
}

void add_records(const RunRecord& more, RunRecord& run) {
  if (run.device.find(more.device) == std::string::npos)
    run.device += (run.device.empty() ? "" : ", ") + more.device;
  run.seed = more.seed;
  run.problems.insert(run.problems.end(), more.problems.begin(), more.problems.end());
  for (const TargetRecord& target : more.targets) merge(run, target);
}

// A record is the last word on the findings that were there when it was written.
bool is_superseded(const fs::path& corpus, const fs::path& path, const CaseFile& file) {
  std::error_code missing;
  const auto recorded = fs::last_write_time(record_path(corpus, file.target), missing);
  return !missing && fs::last_write_time(path) <= recorded;
}

void add_corpus(const fs::path& corpus, bool strict, RunRecord& run) {
  std::error_code missing;
  std::set<fs::path> records;
  for (const auto& entry : fs::directory_iterator(record_path(corpus, "").parent_path(), missing)) {
    if (entry.path().extension() == ".record") records.insert(entry.path());
  }
  for (const fs::path& path : records) add_records(load_record(path), run);
  for (const fs::path& path : case_files(corpus, true)) {
    CaseFile file;
    try {
      file = load_case_file(path);
    } catch (const InputError& error) {
      fmt::print(stderr, "fusecheck: passed over: {}\n", error.what());
    }
    if (!file.kind || is_superseded(corpus, path, file)) continue;
    TargetRecord record{.name = file.target, .signature = file.signature};
    record.findings.push_back(finding_in(file, path, strict));
    decide(record);
    merge(run, record);
  }
}

}  // namespace

int keep_verb(const Arguments& arguments) {
  for (const std::string& path : arguments.operands) {
    CaseFile file = load_case_file(path);
    // It is to be committed, and ctest gives a plugin's whole path.
    if (const fs::path plugin = file_of(file.plugin); plugin.is_absolute())
      file.plugin.replace(0, plugin.string().size(), fs::proximate(plugin));
    // Beside the findings, even if it is none, since `check` runs only those.
    const fs::path kept =
        operation_folder(arguments.corpus_folder(), file.target) / case_path("", file).filename();
    if (std::error_code ignored; !fs::exists(kept, ignored)) write_case_file(kept, file);
    print(printable(kept) + "\n");
  }
  return kExitClean;
}

int merge_verb(const Arguments& arguments) {
  std::vector<CaseFile> files;
  for (const std::string& folder : arguments.operands) {
    require_folder(folder);
    for (const fs::path& path : case_files(folder, true)) files.push_back(load_case_file(path));
  }
  const fs::path corpus = arguments.corpus_folder();
  size_t added = 0;
  for (const CaseFile& file : files) {
    if (std::error_code ignored; !fs::exists(case_path(corpus, file), ignored)) ++added;
    save_case_file(corpus, file);
  }
  print(fmt::format("{} of {} cases were new to {}\n", added, files.size(), printable(corpus)));
  return kExitClean;
}

int prune_verb(const Arguments& arguments) {
  require_folder(arguments.corpus_folder());
  Arguments chosen = arguments;
  // A GPU shows no branches, so there most of the emulator's cases would look needless.
  if (chosen.device == "auto") chosen.device = "emulator";
  Session session(chosen);
  for (const FoundTarget& target : session.usable_targets()) {
    Runner runner(session.workers(target.plugin, 1)[0], target.space, arguments.strict);
    const auto [kept, removed] = prune(runner, arguments.corpus_folder());
    print(fmt::format("{}   {} cases kept, {} removed\n", printable(target.space.info.name), kept,
                      removed));
  }
  return kExitClean;
}

int report_verb(const Arguments& arguments) {
  require_writable_reports(arguments);
  RunRecord run;
  for (const std::string& path : arguments.operands) {
    if (std::error_code ignored; fs::is_directory(path, ignored)) {
      add_corpus(path, arguments.strict, run);
    } else {
      add_records(load_record(path), run);
    }
  }
  if (run.device.empty()) run.device = "unknown";
  for (const TargetRecord& target : run.targets) print(render_target(target));
  print(render_ending(run));
  write_reports(arguments, run);
  return kExitClean;
}

}  // namespace fusecheck

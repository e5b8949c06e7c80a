#include "cli/session.h"

#include <fmt/format.h>

#include "cli/device_choice.h"
#include "cli/progress.h"
#include "cli/workers.h"
#include "harness/common/error.h"
#include "harness/common/files.h"
#include "harness/common/json.h"
#include "harness/common/names.h"
#include "harness/common/usable_cores.h"
#include "reports/terminal.h"
#include "reports/words.h"

namespace fusecheck {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kDefaultCases = 1000;
constexpr double kDefaultSeconds = 60;
constexpr int kMaxSpareWorkers = 3;  // each has a PyTorch of its own in memory

// A damaged file is an error. One that an earlier signature wrote is only passed over.
std::vector<Case> stored_cases(const Archive& archive, const Space& space) {
  std::vector<Case> cases;
  for (const fs::path& path : case_files(operation_folder(archive.corpus, space.info.name))) {
    if (std::error_code ignored; !fs::exists(path, ignored)) continue;  // another run has shrunk it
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

// Saved cases name it as their plugin, so it says all that is needed to make the target again.
std::string answer_plugin(const Arguments& arguments, const std::string& file) {
  if (!is_python_file(file)) throw InputError("an answer is a Python file, and not " + file);
  Json given{{"also", arguments.also}};
  if (arguments.against) {
    if (std::error_code ignored; !fs::is_regular_file(*arguments.against, ignored))
      throw InputError("cannot load " + *arguments.against + ": there is no such file");
    given["against"] = fs::proximate(*arguments.against, fs::absolute(file).parent_path());
  }
  return file + "::" + write_json(given, false);
}

// Tests in different files often have the same name, which is then their target's too.
std::string test_file_of(const std::string& plugin) {
  const size_t split = plugin.find("::");
  return split == std::string::npos ? "" : plugin.substr(0, split);
}

}  // namespace

Session::Session(Arguments given)
    : arguments(std::move(given)),
      run{choose_device(arguments.device), arguments.seed},
      gpu_(gpus()[0]) {
  require_writable_reports(arguments);
  if (arguments.corpus) require_writable(*arguments.corpus, true);
  if (!arguments.baseline) return;
  if (arguments.update_baseline) require_writable(*arguments.baseline, false);
  if (!arguments.update_baseline || fs::exists(*arguments.baseline))
    baseline_ = load_baseline(*arguments.baseline);
}

std::vector<Gpu> Session::gpus(Gpu otherwise) const {
  if (!arguments.gpus.empty()) return arguments.gpus;
  return {run.device == "cuda" ? kDefaultGpu : otherwise};
}

void Session::emulate(Gpu gpu) {
  if (std::exchange(gpu_, gpu) == gpu) return;
  workers_.clear();
  spare_workers_.clear();
}

std::span<Worker> Session::workers(const std::string& plugin, size_t count) {
  std::vector<Worker>& workers = workers_[plugin];
  while (workers.size() < count)
    workers.emplace_back(worker_setup(arguments, run.device, plugin, gpu_));
  return std::span(workers).first(count);
}

std::span<Worker> Session::spare_workers(const std::string& plugin) {
  const int count =
      arguments.caller.empty() ? std::min(usable_cores() - arguments.jobs, kMaxSpareWorkers) : 0;
  std::vector<Worker>& workers = spare_workers_[plugin];
  while (std::ssize(workers) < count) {
    WorkerSetup setup = worker_setup(arguments, run.device, plugin, gpu_);
    setup.spare = true;
    workers.emplace_back(std::move(setup));
  }
  return workers;
}

const std::vector<TargetInfo>& Session::targets_of(const std::string& plugin) {
  return workers(plugin, 1)[0].targets();
}

Space Session::space_of(const TargetInfo& info) const {
  Space space(info);
  space.info.deterministic |= arguments.deterministic;
  space.info.batch_invariant |= arguments.batch_invariant;
  return space;
}

FoundTarget Session::find(const std::string& plugin, const std::string& name) {
  std::vector<std::string> names;
  for (const TargetInfo& info : targets_of(plugin)) {
    if (info.name == name) return {space_of(info), plugin};
    names.push_back(info.name);
  }
  throw InputError("unknown target '" + name + "'; " +
                   (plugin.empty() ? "the built-in targets are " : plugin + " has ") + join(names));
}

std::vector<FoundTarget> Session::find(const std::string& spec) {
  const size_t split = spec.find("::");
  const std::string file = spec.substr(0, split);
  if (split != std::string::npos) return {find(file, spec.substr(split + 2))};
  if (!file.ends_with(".so") && !is_python_file(file)) return {find("", spec)};
  return find_all(file);
}

std::vector<FoundTarget> Session::find_all(const std::string& file) {
  std::vector<FoundTarget> all;
  for (const TargetInfo& info : targets_of(file)) all.push_back({space_of(info), file});
  return all;
}

Archive Session::archive(const FoundTarget& target) const {
  return {arguments.corpus_folder(), target.plugin, summarize, gpu_};
}

CheckOptions Session::check_options(const FoundTarget& target) {
  const bool bounded = arguments.cases || arguments.seconds;
  CheckOptions options{
      .seed = arguments.seed,
      .cases = bounded || arguments.verb == "fuzz" ? arguments.cases : kDefaultCases,
      .seconds = bounded || arguments.verb == "mutate" ? arguments.seconds : kDefaultSeconds,
      .strict = arguments.strict,
      .archive = archive(target),
      .on_gpu = run.device == "cuda",
      .traced = arguments.html.has_value(),
      .in_full = !bounded && arguments.verb != "fuzz",
      .spare_workers = [this, plugin = target.plugin] { return spare_workers(plugin); }};
  if (!arguments.first) return options;
  options.enough = [this, target](const Finding& finding) {
    TargetRecord alone{.name = target.space.info.name, .findings = {finding}};
    excuse(alone, target.plugin);
    return alone.findings[0].fails();
  };
  return options;
}

CheckOptions Session::search_options(const FoundTarget& target) {
  CheckOptions options = check_options(target);
  options.stored = stored_cases(options.archive, target.space);
  return options;
}

TargetRecord Session::check(const FoundTarget& target, CheckOptions options,
                            const std::atomic<bool>& interrupted) {
  ProgressLine progress(target.space.info.name, false);
  options.interrupted = &interrupted;
  options.announce = [&](const Finding& finding) { progress.announce(finding); };
  return fusecheck::check(target.space, workers(target.plugin, arguments.jobs), options,
                          [&](const TargetRecord& so_far) { progress.show(so_far); });
}

std::vector<FoundTarget> Session::chosen_targets() {
  std::vector<FoundTarget> targets;
  if (!arguments.origin.empty()) {
    targets = find_all(arguments.origin);
  } else if (arguments.operands.empty()) {
    targets = find_all("");
    std::erase_if(targets,
                  [](const FoundTarget& target) { return is_specimen(target.space.info.name); });
  }
  const bool are_answers = arguments.against || !arguments.also.empty();
  if (are_answers && arguments.operands.empty())
    throw InputError("--against and --also need the file of an answer");
  for (const std::string& spec : arguments.operands)
    std::ranges::move(are_answers ? find_all(answer_plugin(arguments, spec)) : find(spec),
                      std::back_inserter(targets));
  for (FoundTarget& target : targets) target.space.large = arguments.large;
  return targets;
}

std::vector<std::pair<FoundTarget, CheckOptions>> Session::plan_searches() {
  std::vector<std::pair<FoundTarget, CheckOptions>> plan;
  for (FoundTarget& target : chosen_targets()) {
    CheckOptions options = search_options(target);
    plan.emplace_back(std::move(target), std::move(options));
  }
  return plan;
}

std::vector<std::pair<FoundTarget, CheckOptions>> Session::plan_next_gpu(bool interrupted) {
  const auto next = std::ranges::upper_bound(arguments.gpus, gpu_);
  if (interrupted || next == arguments.gpus.end()) return {};
  emulate(*next);
  return plan_searches();
}

std::vector<std::string> Session::excuse(TargetRecord& record, const std::string& plugin) const {
  record.test_file = test_file_of(plugin);
  std::vector<std::string> stale = waive(baseline_, record);
  for (Finding& finding : record.findings) {
    if (finding.fails() && level_of(finding.subject) > arguments.fail_on)
      finding.warning = finding.demoted = true;
  }
  return stale;
}

void Session::report(TargetRecord record, const std::string& plugin) {
  print(render_target(add(std::move(record), plugin)));
}

TargetRecord& Session::add(TargetRecord record, const std::string& plugin) {
  if (run.device == "emulator") record.gpu = gpu_;
  if (arguments.update_baseline) {
    record.test_file = test_file_of(plugin);
    baseline_ = update_baseline(*arguments.baseline, record, [](const Finding& finding) {
      return "known: " + summarize(finding.symptom);
    });
  }
  std::vector<std::string> stale = excuse(record, plugin);
  decide(record);
  // One case, or a search that judged too little, says nothing about the other waivers.
  const bool searched = contains(std::array{"check", "fuzz", "audit"}, arguments.verb);
  if (searched && !arguments.first && arguments.gpus.size() < 2 &&
      record.verdict != Verdict::inconclusive)
    record.stale_waivers = std::move(stale);
  // A check that passes leaves no trace, unless an older record would then mislead.
  const fs::path corpus = arguments.corpus_folder();
  if (std::error_code ignored; searched && (arguments.verb == "fuzz" || !record.findings.empty() ||
                                            fs::exists(record_path(corpus, record.name), ignored)))
    save_record(corpus, run, record);
  return run.targets.emplace_back(std::move(record));
}

int Session::finish() {
  print(render_summary(run));
  write_reports(arguments, run);
  const auto any = [&](Verdict verdict) {
    return std::ranges::count(run.targets, verdict, &TargetRecord::verdict) > 0;
  };
  if (any(Verdict::fail)) return kExitFindings;
  return any(Verdict::inconclusive) ? kExitInconclusive : kExitClean;
}

}  // namespace fusecheck

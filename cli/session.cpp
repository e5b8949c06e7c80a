#include "cli/session.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "cli/device_choice.h"
#include "cli/workers.h"
#include "harness/common/error.h"
#include "harness/common/files.h"
#include "harness/common/names.h"
#include "reports/json.h"
#include "reports/terminal.h"

namespace fusecheck {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kDefaultCases = 1000;
constexpr double kDefaultSeconds = 60;

// Found out now, and not after an hour's search.
void require_writable(const fs::path& path, bool is_folder) {
  std::error_code ignored;
  fs::path existing = fs::absolute(path);
  while (!fs::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  const bool wants_folder = is_folder || existing != fs::absolute(path);
  if (fs::is_directory(existing, ignored) != wants_folder) {
    throw InputError("cannot write " + path.string() + ": " + existing.string() +
                     (wants_folder ? " is not a folder" : " is a folder"));
  }
  // A corpus that can only be read is still of use.
  if (!is_folder && access(existing.c_str(), W_OK) != 0) {
    throw InputError("cannot write " + path.string() + ": " + std::strerror(errno));
  }
}

}  // namespace

void print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

Session::Session(Arguments given)
    : arguments(std::move(given)), run{choose_device(arguments.device), arguments.seed} {
  if (arguments.json) require_writable(*arguments.json, false);
  if (arguments.corpus) require_writable(*arguments.corpus, true);
  if (!arguments.baseline) return;
  if (arguments.update_baseline) require_writable(*arguments.baseline, false);
  if (!arguments.update_baseline || fs::exists(*arguments.baseline))
    baseline_ = load_baseline(*arguments.baseline);
}

std::span<Worker> Session::workers(const std::string& plugin, size_t count) {
  std::vector<Worker>& workers = workers_[plugin];
  while (workers.size() < count) workers.emplace_back(worker_setup(arguments, run.device, plugin));
  return std::span(workers).first(count);
}

const std::vector<TargetInfo>& Session::targets_of(const std::string& plugin) {
  return workers(plugin, 1)[0].targets();
}

FoundTarget Session::find(const std::string& plugin, const std::string& name) {
  std::vector<std::string> names;
  for (const TargetInfo& info : targets_of(plugin)) {
    if (info.name == name) return {Space(info), plugin};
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
  for (const TargetInfo& info : targets_of(file)) all.push_back({Space(info), file});
  return all;
}

Archive Session::archive(const FoundTarget& target) const {
  return {arguments.corpus.value_or("corpus"), target.plugin};
}

CheckOptions Session::check_options(const FoundTarget& target) const {
  const bool bounded = arguments.cases || arguments.seconds;
  return {.seed = arguments.seed,
          .cases = bounded ? arguments.cases : kDefaultCases,
          .seconds = bounded ? arguments.seconds : kDefaultSeconds,
          .strict = arguments.strict,
          .archive = archive(target)};
}

void Session::report(TargetRecord record) {
  const size_t waivers = baseline_.size();
  if (arguments.update_baseline) extend(baseline_, record);
  if (arguments.update_baseline &&
      (baseline_.size() > waivers || !fs::exists(*arguments.baseline))) {
    write_file(*arguments.baseline, format_baseline(baseline_));
  }
  std::vector<std::string> stale = waive(baseline_, record);
  decide(record);
  // One case, or a search that judged too little, says nothing about the other waivers.
  if (arguments.verb == "check" && record.verdict != Verdict::inconclusive)
    record.stale_waivers = std::move(stale);
  print(render_target(record));
  run.targets.push_back(std::move(record));
}

void Session::write_json() const {
  if (arguments.json) write_file(*arguments.json, render_json(run));
}

int Session::finish() {
  print(render_summary(run));
  write_json();
  const auto any = [&](Verdict verdict) {
    return std::ranges::count(run.targets, verdict, &TargetRecord::verdict) > 0;
  };
  if (any(Verdict::fail)) return kExitFindings;
  return any(Verdict::inconclusive) ? kExitInconclusive : kExitClean;
}

}  // namespace fusecheck

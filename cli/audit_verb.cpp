// The verb audit. Python's side of it begins in python/fusecheck/audit/start.py.
#include <fmt/format.h>
#include <fnmatch.h>

#include <future>

#include "cli/audited_launches.h"
#include "cli/command.h"
#include "cli/device_choice.h"
#include "cli/passes.h"
#include "cli/varying.h"
#include "cli/verbs.h"
#include "cli/workers.h"
#include "harness/numbers/random.h"
#include "reports/terminal.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kBetweenOffers{20};

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// An operation's calls, as far as they have been varied.
struct Varied {
  std::optional<TargetRecord> record;
  std::map<std::string, int64_t> passed;  // cases, by fingerprint
  std::string problem;                    // of a call that could not be varied
  bool is_reused = true;
};

class Auditor {
 public:
  explicit Auditor(const Arguments& arguments) : session_(arguments) {}

  int run() {
    const int own_status = run_users_command();
    std::map<std::string, TargetRecord> launches = launches_.records();
    while (std::optional<Batch> batch = offers_.take_next()) {
      vary(*batch);
      report_operation(batch->operation, launches);
    }
    for (const auto& [name, problem] : offers_.problems()) {
      if (!has_reported(name) && !varied_.contains(name)) varied_[name].problem = problem;
    }
    while (!varied_.empty()) report_operation(std::string(varied_.begin()->first), launches);
    report_the_rest(std::move(launches));
    if (!launches_.repeated().empty()) print(printable(about_repeats(launches_.repeated())) + "\n");
    if (arguments_.emit && !interrupted_) emit();
    if (own_status != 0)
      session_.run.problems.push_back(fmt::format("the command ended with status {}", own_status));
    const int status = session_.finish();
    return status == kExitFindings || own_status == 0 ? status : own_status;
  }

  bool interrupted() const { return interrupted_; }

 private:
  bool is_chosen(const std::string& name) const {
    return hash_of(name) % arguments_.shards + 1 == arguments_.shard &&
           std::ranges::none_of(arguments_.skipped_operations,
                                [&](const std::string& pattern) { return matches(pattern, name); });
  }

  bool has_reported(const std::string& name) const {
    return std::ranges::count(session_.run.targets, name, &TargetRecord::name) > 0;
  }

  AuditSetting setting() const { return {session_.device, session_.gpu(), arguments_.timeout}; }

  Offers::Policy policy() const {
    return {[this](const std::string& name) { return is_chosen(name); },
            [this](const std::string& name, const std::string& fingerprint) {
              return arguments_.reuse && passes_.find(name, fingerprint);
            },
            setting()};
  }

  int run_users_command() {
    std::vector<std::string> words = arguments_.operands;
    if (words[0] == "pytest") words.insert(words.begin(), {"python", "-m"});
    Environment environment = audit_environment(scratch_.path(), setting(),
                                                {{"operations", arguments_.operations},
                                                 {"varies", arguments_.cases != 0},
                                                 {"emits", arguments_.emit.has_value()}});
    if (words[0] == "python" || words[0] == "python3") {
      compile_for_pytorch(session_.device);
      words[0] = python_worker()[0];
    } else if (session_.device == "emulator") {
      environment["LD_PRELOAD"] = before_own(
          "LD_PRELOAD", fmt::format("{0}/libfusecheck_emulator.so:{0}/libfusecheck_driver.so",
                                    library_folder().string()));
    }
    Switchboard board(
        scratch_.path(),
        [this](const std::string& packet, const Connection& connection) {
          packet.starts_with('{') ? offers_.receive(packet, connection) : launches_.receive(packet);
        },
        [this] { offers_.measure(); });
    std::future<int> status = std::async(
        std::launch::async, [&] { return run_command(words, environment, interrupted_); });
    session_.is_quiet = true;
    while (status.wait_for(kBetweenOffers) == std::future_status::timeout) {
      if (std::optional<Batch> batch = offers_.take_urgent()) vary(*batch);
    }
    session_.is_quiet = false;
    offers_.stop_waiting();
    board.close();
    return status.get();
  }

  TargetRecord vary(const std::string& name, const OfferedCall& call, size_t shares,
                    Varied& varied) {
    if (!call.live) {
      return {.name = name,
              .notes = {"a call was not varied again, since it has passed with the same source"},
              .cases = passes_.find(name, call.fingerprint).value_or(0)};
    }
    varied.is_reused = false;
    const std::string values = scratch_.path() + "/values.npz";
    std::error_code ignored;
    fs::remove(values, ignored);
    return vary_call(session_, call, shares, values);
  }

  // The calls share the operation's budget and record.
  void vary(Batch& batch) {
    Varied& varied = varied_[batch.operation];
    for (OfferedCall& call : batch.calls) {
      TargetRecord record = vary(batch.operation, call, batch.earlier + batch.calls.size(), varied);
      call.live.reset();  // its process can go on, or end
      if (record.cut_short.reason.why == Why::not_varied) {
        varied.problem = record.cut_short.reason.arguments[0];
        continue;
      }
      if (record.findings.empty()) varied.passed[call.fingerprint] = record.cases;
      if (!varied.record) {
        varied.record = std::move(record);
        continue;
      }
      const double seconds = varied.record->seconds + record.seconds;
      if (record.cut_short.reason) varied.record->cut_short = record.cut_short;
      merge(*varied.record, record);
      varied.record->seconds = seconds;
    }
  }

  void report(TargetRecord record) {
    const TargetRecord& added = session_.add(std::move(record));
    const std::span all(session_.run.targets);
    print(arguments_.verbose ? render_target(added)
                             : render_among(added, all.first(all.size() - 1)));
  }

  void report_operation(const std::string& name, std::map<std::string, TargetRecord>& launches) {
    Varied varied = std::move(varied_.extract(name).mapped());
    TargetRecord record = varied.record.value_or(
        TargetRecord{.name = name, .cut_short = {{Why::not_varied, {varied.problem}}}});
    if (varied.record && !varied.problem.empty())
      record.notes.push_back("one of its calls could not be varied: " + varied.problem);
    decide(record);
    if (record.verdict != Verdict::pass) varied.passed.clear();
    if (!varied.is_reused && !interrupted_) passes_.store(name, varied.passed);
    if (auto launched = launches.extract(name)) add_launches(record, launched.mapped());
    if (session_.device == "cuda")
      record.notes.emplace_back("on a GPU, no checker watches the command's own launches");
    report(std::move(record));
    if (varied.record && varied.is_reused)
      print("  reused    it has passed before, with the same source and calls\n");
  }

  void report_the_rest(std::map<std::string, TargetRecord> launches) {
    const bool saw_nothing = launches.empty() && offers_.kernels().empty();
    // Where the checkers have nothing to say, a kernel's verdict is that of its function.
    for (const auto& [operation, kernels] : offers_.kernels()) {
      for (const std::string& kernel : kernels) {
        const auto found = launches.find(kernel);
        if (found != launches.end() && found->second.findings.empty() &&
            doubts_about(found->second).empty())
          launches.erase(found);
      }
    }
    for (auto& [name, record] : launches) {
      if (!is_chosen(name)) continue;
      record.only_watched = true;
      record.notes.emplace_back("each case is one of those launches, and no result was judged");
      report(std::move(record));
    }
    for (const std::string& pattern : arguments_.operations) {
      const auto is_its = [&](const auto& seen) { return matches(pattern, seen.first); };
      if (arguments_.cases != 0 && std::ranges::none_of(offers_.kernels(), is_its))
        session_.report({.name = pattern, .cut_short = {{Why::never_called}}});
    }
    if (saw_nothing && session_.run.targets.empty())
      session_.report({.name = arguments_.operands[0], .cut_short = {{Why::nothing_audited}}});
  }

  // It says itself why it writes no file.
  void emit() const {
    run_command({python_worker()[0], "-I", python_package() / "audit/emitting.py", scratch_.path(),
                 *arguments_.emit},
                {}, interrupted_);
  }

  Session session_;
  const Arguments& arguments_ = session_.arguments;
  const std::atomic<bool>& interrupted_ = catch_interrupt();
  Scratch scratch_;
  Passes passes_{arguments_, session_.device + " " + name_of(session_.gpu())};
  Launches launches_{arguments_.strict};
  Offers offers_{policy()};
  std::map<std::string, Varied> varied_;  // and not yet reported
};

}  // namespace

int audit_verb(const Arguments& arguments) {
  if (arguments.emit) require_writable(*arguments.emit, false);
  if (std::error_code ignored; arguments.emit && fs::exists(*arguments.emit, ignored))
    throw InputError("--emit would overwrite " + *arguments.emit);
  std::optional<Auditor> auditor(std::in_place, arguments);
  const int status = auditor->run();
  const bool interrupted = auditor->interrupted();
  auditor.reset();
  if (interrupted) end_by_interrupt();
  return status;
}

}  // namespace fusecheck

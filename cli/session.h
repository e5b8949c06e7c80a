// One invocation's workers and record: finds targets by name, and reports what happens to them.
#pragma once

#include <map>

#include "cli/arguments.h"
#include "cli/excuses.h"
#include "cli/outputs.h"
#include "fuzz/check.h"
#include "harness/worker/groups.h"

namespace fusecheck {

struct FoundTarget {
  Space space;
  std::string plugin;                  // as the user wrote it; empty for a built-in
  std::string name = space.info.name;  // of its record, which an audit's calls share
};

// A specimen is named OPERATION/BUG.
inline bool is_specimen(const std::string& name) { return name.find('/') != std::string::npos; }

// Such a target only serves to tell with which options an answer would pass.
inline bool has_other_rules(const TargetInfo& info) {
  return info.answer && !info.answer->options.empty();
}

// The record of a target that an error has ended, or an interrupt before it began.
TargetRecord unusable_record(const std::string& name, const std::string& error);

// The search's record, or else that one.
template <class F>
TargetRecord or_unusable(const std::string& name, F search) {
  if (was_interrupted()) return unusable_record(name, "");
  try {
    return search();
  } catch (const InputError& error) {
    return unusable_record(name, error.what());
  }
}

class Session {
 public:
  // While it lives, the plugin's workers come from this starter. They end with it.
  class Loan {
   public:
    Loan(Session& session, std::string plugin, std::shared_ptr<Starter> starter);
    ~Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

   private:
    Session& session_;
    std::string plugin_;
  };

  explicit Session(Arguments given);

  // Ends the plugin's workers.
  void dismiss(const std::string& plugin);

  // Those of --gpu, or else this one.
  std::vector<Gpu> gpus(Gpu otherwise = kDefaultGpu) const;
  // From now on, workers, archives and records are for this GPU. The other one's workers end.
  void emulate(Gpu gpu);
  Gpu gpu() const { return gpu_; }

  // `spec` is a built-in's name, or FILE[::name]. Throws an InputError if there is no such, and a
  // LoadError if one cannot be used.
  std::vector<FoundTarget> find(const std::string& spec);
  // Those that the command line names. Throws a LoadError if one cannot be used.
  std::vector<FoundTarget> usable_targets();
  FoundTarget find(const std::string& plugin, const std::string& name);
  const std::vector<TargetInfo>& targets_of(const std::string& plugin);
  std::span<Worker> workers(const std::string& plugin, size_t count);

  Archive archive(const FoundTarget& target) const;
  CheckOptions check_options(const FoundTarget& target);
  // With the stored cases too.
  CheckOptions search_options(const FoundTarget& target);
  // Shows its progress meanwhile.
  TargetRecord check(const FoundTarget& target, CheckOptions options);
  // Each chosen target with its options and stored cases. Every name and file is checked now, and
  // a target that does not load is reported.
  std::vector<std::pair<FoundTarget, CheckOptions>> plan_searches();
  // The same for the next GPU of --gpu all or --device all. It is empty after the last, and after
  // an interrupt.
  std::vector<std::pair<FoundTarget, CheckOptions>> plan_next_gpu();

  // Applies the baseline and --fail-on to the record.
  void excuse(TargetRecord& record) { excuses_.apply(record); }
  // Applies the baseline to the record, prints it, and keeps it.
  void report(TargetRecord record, const std::string& plugin = "");
  // The same, without printing.
  TargetRecord& add(TargetRecord record, const std::string& plugin = "");
  // Prints the summary, writes the reports, and returns the exit status.
  int finish();

  const Arguments arguments;
  RunRecord run;
  std::string device;     // in use now; the record names all that have been
  bool is_quiet = false;  // another program has the terminal

 private:
  // Gets the name of a target or of a whole file that does not load, its plugin, and the error.
  using OnUnusable = std::function<void(const std::string&, const std::string&, const LoadError&)>;

  // With the promises that the command line adds.
  FoundTarget load(const TargetInfo& info, const std::string& plugin) const;
  // `name` is empty for all of the plugin's.
  void collect(const std::string& plugin, const std::string& name, const OnUnusable& on_unusable,
               std::vector<FoundTarget>& targets);
  std::vector<FoundTarget> chosen_targets(const OnUnusable& on_unusable);

  void end_workers();
  WorkerSetup setup_for(const std::string& plugin);
  // A call's process on a GPU is its one worker.
  int most_workers(const std::string& plugin, int wanted) const;
  std::span<Worker> spare_workers(const std::string& plugin);

  Gpu gpu_;
  Excuses excuses_;
  std::map<std::string, std::shared_ptr<Starter>> starters_;  // by plugin
  std::map<std::string, std::vector<Worker>> spare_workers_;  // by plugin
  std::map<std::string, std::vector<Worker>> workers_;        // by plugin
};

}  // namespace fusecheck

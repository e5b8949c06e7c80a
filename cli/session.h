// One invocation's workers and record: finds targets by name, and reports what happens to them.
#pragma once

#include <map>

#include "cli/arguments.h"
#include "cli/outputs.h"
#include "fuzz/check.h"
#include "harness/findings/baseline.h"

namespace fusecheck {

struct FoundTarget {
  Space space;
  std::string plugin;  // as the user wrote it; empty for a built-in
};

// A specimen is named OPERATION/BUG.
inline bool is_specimen(const std::string& name) { return name.find('/') != std::string::npos; }

class Session {
 public:
  explicit Session(Arguments given);

  // Those of --gpu, or else this one.
  std::vector<Gpu> gpus(Gpu otherwise = kDefaultGpu) const;
  // From now on, workers, archives and records are for this GPU. The other one's workers end.
  void emulate(Gpu gpu);
  Gpu gpu() const { return gpu_; }

  // `spec` is a built-in's name, or FILE[::name]. Throws an InputError if there is no such.
  std::vector<FoundTarget> find(const std::string& spec);
  std::vector<FoundTarget> find_all(const std::string& file);
  // Those that the command line names.
  std::vector<FoundTarget> chosen_targets();
  FoundTarget find(const std::string& plugin, const std::string& name);
  const std::vector<TargetInfo>& targets_of(const std::string& plugin);
  std::span<Worker> workers(const std::string& plugin, size_t count);

  Archive archive(const FoundTarget& target) const;
  CheckOptions check_options(const FoundTarget& target);
  // With the stored cases too.
  CheckOptions search_options(const FoundTarget& target);
  // Shows its progress meanwhile.
  TargetRecord check(const FoundTarget& target, CheckOptions options,
                     const std::atomic<bool>& interrupted);
  // Each chosen target with its options and stored cases. Every name and file is checked now.
  std::vector<std::pair<FoundTarget, CheckOptions>> plan_searches();
  // The same for the next GPU of --gpu all. It is empty after the last, and after an interrupt.
  std::vector<std::pair<FoundTarget, CheckOptions>> plan_next_gpu(bool interrupted);

  // Applies the baseline to the record, prints it, and keeps it.
  void report(TargetRecord record, const std::string& plugin = "");
  // The same, without printing.
  TargetRecord& add(TargetRecord record, const std::string& plugin = "");
  // Prints the summary, writes the reports, and returns the exit status.
  int finish();

  const Arguments arguments;
  RunRecord run;

 private:
  // With the promises that the command line adds.
  Space space_of(const TargetInfo& info) const;

  std::span<Worker> spare_workers(const std::string& plugin);
  // Applies the baseline and --fail-on. Returns the waivers that nothing needs.
  std::vector<std::string> excuse(TargetRecord& record, const std::string& plugin) const;

  Gpu gpu_;
  Baseline baseline_;
  std::map<std::string, std::vector<Worker>> spare_workers_;  // by plugin
  std::map<std::string, std::vector<Worker>> workers_;        // by plugin
};

}  // namespace fusecheck

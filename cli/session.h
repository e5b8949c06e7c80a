// One invocation's workers and record: finds targets by name, and reports what happens to them.
#pragma once

#include <map>

#include "cli/arguments.h"
#include "fuzz/check.h"
#include "harness/findings/baseline.h"

namespace fusecheck {

struct FoundTarget {
  Space space;
  std::string plugin;  // as the user wrote it; empty for a built-in
};

class Session {
 public:
  explicit Session(Arguments given);

  // `spec` is a built-in's name, or FILE[::name]. Throws an InputError if there is no such.
  std::vector<FoundTarget> find(const std::string& spec);
  std::vector<FoundTarget> find_all(const std::string& file);
  FoundTarget find(const std::string& plugin, const std::string& name);
  const std::vector<TargetInfo>& targets_of(const std::string& plugin);
  std::span<Worker> workers(const std::string& plugin, size_t count);

  Archive archive(const FoundTarget& target) const;
  CheckOptions check_options(const FoundTarget& target) const;

  // Applies the baseline to the record, prints it, and keeps it.
  void report(TargetRecord record);
  // Prints the summary, writes the JSON, and returns the exit status.
  int finish();
  void write_json() const;

  const Arguments arguments;
  RunRecord run;

 private:
  Baseline baseline_;
  std::map<std::string, std::vector<Worker>> workers_;  // by plugin
};

void print(const std::string& text);

}  // namespace fusecheck

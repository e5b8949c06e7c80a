// What the emulator's checkers have seen while an audited command ran.
#pragma once

#include <set>

#include "harness/findings/record.h"

namespace fusecheck {

// A record for each operation, and for each kernel that was launched outside one, by name. Its
// cases are launches.
class Launches {
 public:
  explicit Launches(bool strict) : strict_(strict) {}

  // The packet of an AuditEvent.
  void receive(const std::string& packet);
  std::map<std::string, TargetRecord> records() const;
  // The kernels with launches that did not have to run.
  const std::set<std::string>& repeated() const { return repeated_; }

 private:
  bool strict_;
  std::map<std::string, TargetRecord> records_;
  std::map<std::string, std::set<std::string>> kernels_;
  std::set<std::string> repeated_;
};

std::string about_repeats(const std::set<std::string>& kernels);

// Adds an operation's launches to the record of its search. What both have found stands once.
void add_launches(TargetRecord& searched, const TargetRecord& launches);

}  // namespace fusecheck

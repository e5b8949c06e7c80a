// Under `fusecheck audit`: runs each of a program's launches on its own, and logs what is wrong.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "harness/common/audit_log.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/launch.h"
#include "harness/emulator/long_launch.h"
#include "harness/emulator/repeats.h"

namespace fusecheck::emulator {

class Machine;

class Audit {
 public:
  Audit(Machine& machine, std::string folder);
  // The machine goes on as a worker's.
  ~Audit();
  Audit(const Audit&) = delete;
  Audit& operator=(const Audit&) = delete;

  // Returns the warp instructions that it took, and throws as `run_grid` does.
  uint64_t run(const Program& program, const Launch& launch);
  // A library's function that has no PTX, and whose accesses have been checked as a whole.
  void note_library_call(const std::string& function);
  void note(const Fault& fault);
  // The command has handled the launch that was refused last.
  void forgive_refusal();
  // After any work, for what it writes.
  void note_work(const Footprint& footprint);
  // Of bytes that a copy reads. Those that are freed are not for the host.
  void note_copy(Run source, bool to_host);
  // Logs the launches that have only been counted so far.
  void flush();

  std::string operation;  // the user's, that is being called
  bool backward = false;
  // Since Python last took them: the kernels that have run, and how often something was wrong.
  std::set<std::string> launched;
  int64_t faults = 0;

 private:
  struct Count {
    uint64_t all = 0;
    uint64_t logged = 0;
  };

  static std::string key_of(const AuditEvent& event);
  AuditEvent in_context(AuditEvent event) const;
  void finish();
  std::string key_of(const Suspect& suspect) const;
  bool is_open(const Suspect& suspect) const;
  uint64_t reachable_bytes() const;
  Allowance allowance() const;
  void decide_suspects(const Program& program, const Launch& launch);
  void note_unwritten(AuditEvent event, const std::byte* changed);
  void spoil(const std::vector<uint64_t>& allocations);
  bool log(AuditEvent event);
  void write(const AuditEvent& event) const;

  Machine& machine_;
  Snapshot before_;
  LongLaunches launches_;
  Repeats repeats_;
  std::string folder_;
  std::string kernel_;  // that is running
  std::string launch_;  // the same in words
  uint64_t launches_so_far_ = 0;
  std::vector<uint64_t> reachable_;  // the allocations that its arguments point to
  std::optional<AuditEvent> refusal_;
  std::map<std::string, uint64_t> holds_;  // how often each pair of lines has contended
  // Reads of unwritten memory, each with a byte that it has changed.
  std::map<uint64_t, AuditEvent> unwritten_;
  std::map<std::pair<std::string, std::string>, Count> counts_;  // by operation and kernel
  std::set<std::string> seen_;  // confirmed suspects and logged events
};

}  // namespace fusecheck::emulator

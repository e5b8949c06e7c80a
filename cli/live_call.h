// A call that an audited process holds, and from which it makes workers. The other side is
// python/fusecheck/audit/serving.py.
#pragma once

#include <mutex>

#include "cli/switchboard.h"
#include "harness/cases/address.h"
#include "harness/common/gpu.h"

namespace fusecheck {

struct AuditSetting {
  std::string device;
  Gpu gpu = kDefaultGpu;
  double timeout = 0;
};

// What makes every Python with our interpreter set the device up as it imports PyTorch, and report
// to the switchboard in `folder`. `options` are for python/fusecheck/audit/recorder.py.
Environment audit_environment(const std::string& folder, const AuditSetting& setting,
                              const Json& options);

class LiveCall : public Starter {
 public:
  // Runs the address's command as far as the call whenever no process holds that.
  LiveCall(CallAddress given, AuditSetting setting);
  // For a process that holds it already. `fork` is the process's number if it was forked for this.
  LiveCall(CallAddress given, AuditSetting setting, Connection connection, pid_t fork);
  ~LiveCall() override;
  LiveCall(const LiveCall&) = delete;
  LiveCall& operator=(const LiveCall&) = delete;

  pid_t start(int socket, int progress_page, int log) override;
  std::optional<int> death() override;
  bool can_restart() const override { return may_run_command_ || fork_ != 0; }

  pid_t fork() const { return fork_; }

  CallAddress address;

 private:
  void reach();
  void end_command();
  std::optional<pid_t> ask_for_worker(int socket, int progress_page, int log) const;

  AuditSetting setting_;
  std::mutex mutex_;
  Connection connection_;
  bool may_run_command_ = false;
  pid_t fork_ = 0;
  pid_t command_ = 0;
  std::unique_ptr<Scratch> scratch_;  // of the command
};

}  // namespace fusecheck

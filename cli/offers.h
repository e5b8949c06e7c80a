// The calls that an audited command has offered, and that wait to be varied. The other side is
// python/fusecheck/audit/offering.py.
#pragma once

#include <condition_variable>
#include <map>
#include <set>

#include "cli/live_call.h"

namespace fusecheck {

struct OfferedCall {
  std::string form;                  // calls of one form are alike but for their lengths
  std::pair<int64_t, int64_t> cost;  // the lower, the better an example
  std::string fingerprint;           // of the call, and of the source behind it
  std::string test;
  pid_t process = 0;               // that has made it
  std::shared_ptr<LiveCall> live;  // null if an earlier pass stands for it
  double bytes = 0;                // that its fork holds
};

struct Batch {
  std::string operation;
  std::vector<OfferedCall> calls;
  size_t earlier = 0;  // calls of the operation that were taken before
};

// Any thread may call it.
class Offers {
 public:
  struct Policy {
    std::function<bool(const std::string& operation)> wants;
    std::function<bool(const std::string& operation, const std::string& fingerprint)> has_passed;
    AuditSetting setting;
  };
  explicit Offers(Policy policy) : policy_(std::move(policy)) {}

  // Holds the command up while the forks take far too much memory.
  void receive(const std::string& packet, const Connection& connection);
  // Looks at one more fork's memory.
  void measure();

  // Calls that cannot wait for the command's end: their forks take too much memory, or their
  // process waits for them as it exits.
  std::optional<Batch> take_urgent();
  std::optional<Batch> take_next();
  // From now on, nothing holds the command up.
  void stop_waiting();

  // These two, once no more packets come. Why a call could not be offered, by operation.
  const std::map<std::string, std::string>& problems() const { return problems_; }
  // Every operation that was called, with the kernels that its calls have launched.
  const std::map<std::string, std::set<std::string>>& kernels() const { return kernels_; }

 private:
  struct Operation {
    std::vector<OfferedCall> waiting;
    std::set<std::string> taken;  // forms
    size_t number = 0;            // in the order of their first calls
  };

  void receive_offer(const JsonReader& offer, const Connection& connection);
  bool makes_room(Operation& operation, const OfferedCall& call, const std::string& replaced);
  double fullness() const;
  template <class F>
  std::optional<Batch> take(F is_due);

  Policy policy_;
  std::mutex mutex_;  // for the rest
  std::condition_variable has_room_;
  std::map<std::string, Operation> operations_;
  std::set<pid_t> exiting_;
  std::map<std::string, std::string> problems_;
  std::map<std::string, std::set<std::string>> kernels_;
  size_t measured_ = 0;
  bool waits_ = true;
};

}  // namespace fusecheck

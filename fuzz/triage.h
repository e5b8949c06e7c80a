// Groups failures by cause, so that each cause is shrunk once and no finding hides the next.
#pragma once

#include <mutex>

#include "fuzz/archive.h"
#include "fuzz/investigation.h"

namespace fusecheck {

// Any thread may use it. One failure is investigated at a time.
class Triage {
 public:
  // Gets each new failure as soon as it is saved, before it is shrunk.
  using Announce = std::function<void(const Finding&)>;

  // Of the run's `seconds`, it takes less than a third.
  Triage(const Space& space, bool strict, Archive archive, double seconds, bool ends_at_first,
         Announce announce)
      : space_(space),
        strict_(strict),
        archive_(std::move(archive)),
        run_seconds_(seconds),
        ends_at_first_(ends_at_first),
        announce_(std::move(announce)) {}

  // `number` is the case's, or zero for a stored one; `seconds` is the time so far.
  void consider(const Runner& runner, const Failure& failure, int64_t number, double seconds);
  // Whether a case would only repeat a crash or a hang. Once true for a case, it stays true.
  bool would_repeat(const Case& subject) const;
  // The kind of a known steady error that this case would show again. Outputs come first.
  std::optional<Kind> known_steady(const Case& subject) const;

  std::vector<Finding> findings() const;
  bool has(const std::function<bool(const Finding&)>& wanted) const;

 private:
  // The result of one investigation. Several may turn out to be one finding.
  struct Known {
    Finding finding;
    bool costly = false;
    int64_t matches = 0;  // later failures that it may have caused
  };

  std::optional<size_t> match(const Failure& failure) const;
  bool is_worth_a_look(const Failure& failure) const;
  std::optional<Failure> second_failure(Runner runner, const Failure& failure, const Cause& cause);
  void investigate_new(const Runner& runner, const Failure& failure, int64_t number,
                       double seconds);
  double seconds_for(bool warning) const;
  std::vector<Finding> merged() const;

  const Space& space_;
  bool strict_;
  Archive archive_;
  double run_seconds_;
  bool ends_at_first_;  // so that its failure may have all the time that is left
  Announce announce_;
  std::mutex investigating_;
  mutable std::mutex mutex_;  // for the rest
  double spent_ = 0;          // seconds
  double spent_on_warnings_ = 0;
  double spent_on_second_looks_ = 0;
  std::vector<Known> known_;
};

}  // namespace fusecheck

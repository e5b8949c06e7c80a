// What `check` and `fuzz` both keep of a search: its clock, its record and its findings.
#pragma once

#include "fuzz/cost_model.h"
#include "fuzz/lost_time.h"
#include "fuzz/sources/planned.h"
#include "fuzz/triage.h"

namespace fusecheck {

constexpr int64_t kEnoughCases = 20;  // for a pass, unless fewer were asked for

// Has a say in a check. It is told of the cases in their order.
class Advisor {
 public:
  virtual ~Advisor() = default;

  // Rounds that come before the schedule's, until one is empty.
  virtual std::vector<Planned> next_round() = 0;
  virtual void observe(const Planned& planned, const Attempt& attempt) = 0;
  // Whether more cases would add nothing. Any thread may ask.
  virtual bool has_seen_enough() const = 0;
};

struct CheckOptions {
  uint64_t seed = 0;
  std::optional<int64_t> cases;  // judged ones
  std::optional<double> seconds;
  // It also ends once it has judged `least_cases`, and its cases have cost so many of the cost
  // model's seconds, compiles included.
  double effort = kForever;
  int64_t least_cases = 0;
  double overtime = 0;          // seconds beyond `seconds`, only to shrink and explain
  double shrinking = kForever;  // seconds at most, in a run that ends at its first finding
  bool strict = false;
  Archive archive;
  Baseline waivers;           // the target's
  std::vector<Case> stored;   // already adopted
  std::vector<Case> opening;  // the first round of a check
  Advisor* advisor = nullptr;
  int64_t cases_for_pass = kEnoughCases;
  // Ends the run early once it holds for a finding.
  std::function<bool(const Finding&)> enough;
  bool on_gpu = false;
  bool traced = false;  // collect line coverage
  // `cases` counts drawn cases only, and the whole sweep comes on top of them.
  bool in_full = false;
  const std::atomic<bool>* interrupted = nullptr;
  Triage::Announce announce;
  // Workers that may compile ahead. It is called once they are needed.
  std::function<std::span<Worker>()> spare_workers;
};

// Sets the verdict of a search that has ended.
void conclude(TargetRecord& record, const CheckOptions& options, bool has_spent_effort = false);

// Any thread may use it.
class SearchState {
 public:
  // Starts the workers and their devices, and then the clock.
  SearchState(Space searched, std::span<Worker> workers, const CheckOptions& options);

  // Before any other case.
  void survey(Worker& worker);

  Runner runner(Worker& worker) const;
  // With the limits for this case.
  Runner runner(Worker& worker, const Planned& planned) const;
  // Counts the case, and investigates what is new about it. `attempt` is null for a skipped one.
  void commit(Worker& worker, const Planned& planned, const Attempt* attempt);

  bool is_on_gpu() const { return options_.on_gpu; }
  bool out_of_time() const { return limits_.deadline.passed(); }
  // Whether it has found what it looks for, or can judge nothing.
  bool has_result() const;
  // The judged cases that count towards the number that was asked for.
  int64_t counted() const;
  bool has_counted_enough() const;

  // The record so far, with a verdict. `change` may first add to the one that is kept.
  TargetRecord look(const std::function<void(TargetRecord&)>& change = {});

  Space space;
  Triage triage;

 private:
  void note_stop(const Reason& reason, double seconds, bool expected);
  bool has_spent_effort() const;

  const CheckOptions& options_;
  Stopwatch clock_;
  CaseLimits limits_;
  Deadline overtime_ends_;
  mutable std::mutex mutex_;  // for the rest
  TargetRecord record_;
  int64_t number_ = 0;  // cases so far
  int64_t drawn_ = 0;   // and judged
  int64_t unjudged_in_row_ = 0;
  LostTime lost_;
  Spending spending_;
};

}  // namespace fusecheck

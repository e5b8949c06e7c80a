// The record of a run, from which every report is rendered.
#pragma once

#include <map>

#include "harness/common/gpu.h"
#include "harness/findings/account.h"
#include "harness/findings/finding.h"
#include "harness/findings/outcome.h"
#include "harness/findings/reach.h"

namespace fusecheck {

enum class Verdict : uint8_t { pass, fail, inconclusive, watched };
constexpr auto names_of(Verdict /*tag*/) {
  return std::array{"pass", "fail", "inconclusive", "watched"};
}

// How many cases, by reason.
using Tally = std::map<Reason, int64_t>;

int64_t total(const Tally& tally);
// Keeps a bounded number of reasons, since exception texts vary without end.
void count(Tally& tally, const Reason& reason);

enum class AtTaskSize : uint8_t { not_run, pass, fail };
constexpr auto names_of(AtTaskSize /*tag*/) { return std::array{"not_run", "pass", "fail"}; }

// What a check says besides about an answer in KernelBench's form.
struct AnswerRecord {
  AtTaskSize at_task_size = AtTaskSize::not_run;
  bool dry = false;                 // no values were judged there
  std::optional<double> own_share;  // of the work, in the largest case that was measured
  std::string passes_with;          // the options, if it needs some to pass
};

struct TargetRecord {
  std::string name;
  Verdict verdict = Verdict::pass;
  Doubt doubt;                // why it is inconclusive
  std::string waiver;         // the baseline's reason, if it waives that
  bool only_watched = false;  // its cases are launches, whose results nothing has judged
  std::string test_file;      // of the test that has made the target, if one has
  std::string signature;
  std::optional<Gpu> gpu;  // that the emulator was
  std::vector<std::string> notes;
  std::vector<std::string> stale_waivers;
  int64_t enough = 0;  // judged cases for a pass
  int64_t cases = 0;   // judged
  int64_t corpus_cases = 0;
  int64_t skipped = 0;                      // for having the traits of a known crash or hang
  std::map<std::string, int64_t> declined;  // by `declined_key`
  Tally refusals;                           // with which the kernel has declined them
  Tally discarded;
  Tally loose;
  Tally unsupported;
  double seconds = 0;
  int64_t peak_memory = 0;
  Emulated emulated;
  TensorCores tensor_cores;
  std::string input_digest;         // of a replayed case
  std::optional<bool> as_expected;  // in a selftest
  std::vector<Finding> findings;    // warnings among them
  Reach reach;
  Account account;
  std::optional<AnswerRecord> answer;
  Doubt cut_short;  // why the search did not get the time that it was given, if it did not

  bool holds_up_run() const {
    return verdict == Verdict::fail || (verdict == Verdict::inconclusive && waiver.empty());
  }
};

struct RunRecord {
  std::string device;
  uint64_t seed = 0;
  std::vector<TargetRecord> targets;
  std::vector<std::string> problems;  // that are no target's, and keep the exit status from 0
};

// Whether it counts among a record's `cases`.
inline bool is_judged(const Outcome& outcome) {
  return outcome.status == Status::judged && !outcome.refused();
}

// Counts an outcome under its status.
void count(TargetRecord& record, const Outcome& outcome);
// Counts a case of the corpus. It adds nothing to a search's cases, but it must be able to run.
void count_stored(TargetRecord& record, const Outcome& outcome);
// Adds another run of the same target. Findings of one cause become one.
void merge(TargetRecord& record, const TargetRecord& other);
// Merges it into the run's record of that target and GPU, if there is one.
void merge(RunRecord& run, const TargetRecord& other);
// Each reason for which a record with no failure is no pass, the weightiest first.
std::vector<Doubt> doubts_about(const TargetRecord& record);
// Sets the verdict.
void decide(TargetRecord& record);

}  // namespace fusecheck

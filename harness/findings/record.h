// The record of a run, from which every report is rendered.
#pragma once

#include <map>

#include "harness/findings/account.h"
#include "harness/findings/outcome.h"
#include "harness/findings/reach.h"

namespace fusecheck {

struct Finding {
  Symptom symptom;
  Case subject;                    // minimized
  std::vector<std::string> needs;  // what the failure needs, each as a phrase
  std::string likely;              // a guess at the cause, or empty
  bool explained = false;          // false for a case that was replayed or did not reproduce
  bool warning = false;
  std::string waiver;  // the baseline's reason, if it waives this finding
  std::string case_file;
  std::string replay_target;  // set when the file names another target
  int64_t found_at = 0;       // the case's number; zero for a stored case
  double found_after = 0;     // seconds
  double shrink_seconds = 0;
  int64_t occurrences = 1;
  int64_t reruns = 0;  // of the minimized case
  int64_t reproduced = 0;
  ErrorMap first_map;  // of the case that was found

  bool fails() const { return !warning && waiver.empty(); }
};

enum class Verdict : uint8_t { pass, fail, inconclusive };
constexpr auto names_of(Verdict /*tag*/) { return std::array{"pass", "fail", "inconclusive"}; }

// How many cases, by reason.
using Tally = std::map<std::string, int64_t>;

int64_t total(const Tally& tally);
// Keeps a bounded number of reasons, since exception texts vary without end.
void count(Tally& tally, const std::string& reason);

struct TargetRecord {
  std::string name;
  Verdict verdict = Verdict::pass;
  std::string reason;  // why it is inconclusive
  std::string signature;
  std::vector<std::string> notes;
  std::vector<std::string> stale_waivers;
  int64_t enough = 0;  // judged cases for a pass
  int64_t cases = 0;   // judged
  int64_t corpus_cases = 0;
  int64_t skipped = 0;  // for having the traits of a known crash or hang
  Tally declined;
  Tally discarded;
  Tally loose;
  Tally unsupported;
  double seconds = 0;
  int64_t peak_memory = 0;
  Emulated emulated;
  std::string input_digest;         // of a replayed case
  std::optional<bool> as_expected;  // in a selftest
  std::vector<Finding> findings;    // warnings among them
  Reach reach;
  Account account;
  std::string cut_short;  // why the search did not get the time that it was given, if it did not
};

struct RunRecord {
  std::string device;
  uint64_t seed = 0;
  std::vector<TargetRecord> targets;
};

// Whether it counts among a record's `cases`.
inline bool is_judged(const Outcome& outcome) {
  return outcome.status == Status::judged && !outcome.refused;
}

// Counts an outcome under its status.
void count(TargetRecord& record, const Outcome& outcome);
// Counts a case of the corpus. It adds nothing to a search's cases, but it must be able to run.
void count_stored(TargetRecord& record, const Outcome& outcome);
// Adds another run of the same target. Findings that need the same are taken as one.
void merge(TargetRecord& record, const TargetRecord& other);
// Merges it into the run's record of that target, if there is one.
void merge(RunRecord& run, const TargetRecord& other);
// Sets the verdict.
void decide(TargetRecord& record);
bool is_warning(const Symptom& symptom, const Case& subject, bool strict);

}  // namespace fusecheck

// One cause, with its minimized case and each way in which it has shown itself.
#pragma once

#include "harness/findings/cause.h"

namespace fusecheck {

// A change to the target's declaration that would exclude a finding's layout.
struct Exclusion {
  std::string tensor;  // as the signature declares it: "x[N, D]"
  Promise promise;
};

enum class Caveat : uint8_t { none, too_rare, after_other_calls, not_shrunk, not_explained };

struct Finding {
  Symptom symptom;
  Case subject;  // minimized
  Cause cause = bare_cause(symptom);
  std::vector<Need> needs;  // the cause's, and those that let it show
  bool explained = false;   // false for a case that was replayed, or if time ran out
  std::vector<Symptom> other_symptoms;
  std::vector<Exclusion> exclusions;
  Caveat caveat = Caveat::none;
  bool warning = false;
  bool demoted = false;       // a warning only because its level is not one that fails
  std::string waiver;         // the baseline's reason, if it waives this finding
  bool broad_waiver = false;  // one of format 1, which names no cause
  std::string case_file;
  std::string test;  // of an audited command, if it showed there
  std::vector<std::string> save_errors;
  std::string replay_target;  // set when the file names another target
  int64_t found_at = 0;       // the case's number; zero for a stored case
  double found_after = 0;     // seconds
  double shrink_seconds = 0;
  int64_t occurrences = 1;
  int64_t reruns = 0;  // of the minimized case
  int64_t reproduced = 0;
  ErrorMap first_map;  // of the case that was found
  // As a report that was read has them.
  std::vector<std::string> quoted_needs;
  std::string quoted_likely;
  std::string quoted_promise;

  bool fails() const { return !warning && waiver.empty(); }
};

bool is_warning(const Symptom& symptom, const Case& subject, bool strict);
bool has_kind(const Finding& finding, Kind kind);

// Adds the symptom to the finding's others, if it is a new one.
void list_symptom(Finding& finding, const Symptom& symptom);
// Counts one more failure of the finding's cause, and lists its symptom.
void add_occurrence(Finding& finding, const Symptom& symptom);

// Merges the finding with those of the same cause, or else appends it. Returns its position.
size_t add_finding(std::vector<Finding>& findings, Finding finding);

// Failures before warnings, and the more ordinary trigger first.
void rank(std::vector<Finding>& findings);

}  // namespace fusecheck

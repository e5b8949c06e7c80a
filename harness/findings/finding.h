// One cause, with its minimized case and each way in which it has shown itself.
#pragma once

#include "harness/findings/cause.h"
#include "harness/findings/harm.h"
#include "harness/findings/level.h"

namespace fusecheck {

// A change to the target's declaration that would exclude a finding's layout.
struct Exclusion {
  std::string tensor;  // as the signature declares it: "x[N, D]"
  Promise promise;
};

enum class Caveat : uint8_t { none, too_rare, after_other_calls, not_shrunk, not_explained };
constexpr auto names_of(Caveat /*tag*/) {
  return std::array{"none", "too_rare", "after_other_calls", "not_shrunk", "not_explained"};
}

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
  bool demoted = false;              // a warning only because its level is not one that fails
  std::string waiver;                // the baseline's reason, if it waives this finding
  bool broad_waiver = false;         // one of an earlier format, which does not say what it covers
  std::optional<Excess> excess;      // why a waiver of its cause does not cover it
  std::optional<Level> level;        // nothing until it has been shrunk and explained
  Toll toll = toll_of(symptom);      // of all its occurrences
  bool is_sighting = false;          // one failing case of a search, which nothing has looked into
  std::optional<bool> at_task_size;  // whether an answer fails so there, if that could be tried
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
  // A fault in an audited command's own launch has none.
  bool has_case() const { return !subject.arguments.empty(); }
};

bool is_warning(const Symptom& symptom, const Case& subject, bool strict);
// A symptom on a case, as a finding about which no more is known.
inline Finding sighting_of(const Symptom& symptom, const Case& subject, bool strict) {
  return {.symptom = symptom,
          .subject = subject,
          .warning = is_warning(symptom, subject, strict),
          .is_sighting = true};
}
// Whether what one call leaves behind makes others fail.
bool is_stateful(const Finding& finding);
bool has_kind(const Finding& finding, Kind kind);

// Adds the symptom to the finding's others, if it is a new one.
void list_symptom(Finding& finding, const Symptom& symptom);
// Counts the failures of `seen` as the finding's, and lists its symptom.
void add_occurrence(Finding& finding, const Finding& seen);

// Failures before warnings, and the more ordinary trigger first.
void rank(std::vector<Finding>& findings);

}  // namespace fusecheck

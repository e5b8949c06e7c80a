// Groups failures by cause, so that each cause is shrunk once and no finding hides the next.
#pragma once

#include <filesystem>
#include <mutex>

#include "fuzz/investigation.h"

namespace fusecheck {

// Where a target's cases are saved.
struct Archive {
  std::filesystem::path corpus;
  std::string plugin;
};

// Sets the finding's `case_file`. If the corpus cannot be written, the case goes to the temporary
// folder or else nowhere, and the finding says so.
void save_finding(const Archive& archive, const Space& space, Finding& finding);

// Any thread may use it. One failure is investigated at a time.
class Triage {
 public:
  Triage(const Space& space, bool strict, Archive archive)
      : space_(space), strict_(strict), archive_(std::move(archive)) {}

  // `number` is the case's, or zero for a stored one; `seconds` is the time so far.
  void consider(Runner& runner, const Case& subject, const Symptom& symptom, int64_t number,
                double seconds);
  // Whether a case would only repeat a crash or a hang. Once true for a case, it stays true.
  bool would_repeat(const Case& subject) const;
  std::vector<Finding> findings() const;
  bool has(const std::function<bool(const Finding&)>& wanted) const;

 private:
  // One way in which a finding has shown itself.
  struct Variant {
    size_t finding = 0;
    Symptom symptom;
    std::vector<Need> needs;
    std::string cause;
    bool warning = false;
    bool costly = false;
    bool stateful = false;
  };

  Variant* recognise(const Case& subject, const Symptom& symptom);
  void add(Investigation investigation);
  bool count_if_known(const Case& subject, const Symptom& symptom);

  const Space& space_;
  bool strict_;
  Archive archive_;
  std::mutex investigating_;
  mutable std::mutex mutex_;  // for the rest
  std::vector<Finding> findings_;
  std::vector<Variant> variants_;
};

}  // namespace fusecheck

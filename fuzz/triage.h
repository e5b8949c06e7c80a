// Groups failures by cause, so that each cause is shrunk once and no finding hides the next.
#pragma once

#include <filesystem>

#include "fuzz/investigation.h"

namespace fusecheck {

// Where a target's cases are saved.
struct Archive {
  std::filesystem::path corpus;
  std::string plugin;
};

// Sets the finding's `case_file`. If the corpus cannot be written, the case goes to the temporary
// folder, and the finding says so.
void save_finding(const Archive& archive, const Space& space, Finding& finding);

class Triage {
 public:
  Triage(Runner& runner, Archive archive, std::vector<Finding>& findings)
      : runner_(runner), archive_(std::move(archive)), findings_(findings) {}

  // `number` is the case's, or zero for a stored one; `seconds` is the time so far.
  void consider(const Case& subject, const Symptom& symptom, int64_t number, double seconds);

  // Whether a case would only repeat a crash or a hang. Once true for a case, it stays true.
  bool would_repeat(const Case& subject) const;

 private:
  // One way in which a finding has shown itself.
  struct Variant {
    size_t finding = 0;
    Symptom symptom;
    std::vector<Need> needs;
    std::string cause;
    bool warning = false;
    bool costly = false;
  };

  Variant* recognise(const Case& subject, const Symptom& symptom);
  void add(Investigation investigation);

  Runner& runner_;
  Archive archive_;
  std::vector<Finding>& findings_;
  std::vector<Variant> variants_;
};

}  // namespace fusecheck

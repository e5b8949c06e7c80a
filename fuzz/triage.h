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
  // Gets each new failure as soon as it is saved, before it is shrunk.
  using Announce = std::function<void(const Finding&)>;

  // Of the run's `seconds`, it takes less than a third.
  Triage(const Space& space, bool strict, Archive archive, std::optional<double> seconds,
         Announce announce)
      : space_(space),
        strict_(strict),
        archive_(std::move(archive)),
        run_seconds_(seconds),
        announce_(std::move(announce)) {}

  // `number` is the case's, or zero for a stored one; `seconds` is the time so far.
  void consider(const Runner& runner, const Case& subject, const Symptom& symptom, int64_t number,
                double seconds);
  // Whether a case would only repeat a crash or a hang. Once true for a case, it stays true.
  bool would_repeat(const Case& subject) const;
  // The kind of a known steady error that this case would show again. Outputs come first.
  std::optional<Kind> known_steady(const Case& subject) const;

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
    int64_t elements = 0;  // of the shrunk case's largest argument
  };

  Variant* recognise(const Case& subject, const Symptom& symptom);
  bool has_spread(const Variant& variant, const Case& subject, const Symptom& symptom) const;
  double seconds_for(bool warning) const;
  std::optional<std::filesystem::path> save_unshrunk(const Failure& failure, int64_t number) const;
  void add(Investigation investigation);
  bool count_if_known(const Case& subject, const Symptom& symptom);

  const Space& space_;
  bool strict_;
  Archive archive_;
  std::optional<double> run_seconds_;
  Announce announce_;
  std::mutex investigating_;
  double spent_ = 0;  // seconds
  double spent_on_warnings_ = 0;
  mutable std::mutex mutex_;  // for the rest
  std::vector<Finding> findings_;
  std::vector<Variant> variants_;
};

}  // namespace fusecheck

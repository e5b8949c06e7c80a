// The one way in which a suspicion is confirmed, for a case and for an audited command's launch.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <span>

#include "harness/emulator/checkers/suspects.h"

namespace fusecheck::emulator {

// Finds the suspect that a run's outcome depends on.
class Confirmation {
 public:
  // Repeats the run as the experiment says, and tells whether it ends otherwise by more than
  // rounding explains.
  using Departs = std::function<bool(const Experiment&)>;

  // `wrong` says that the run or its results have failed.
  Confirmation(std::span<const Suspect> suspects, uint8_t fill, bool wrong, Departs departs)
      : suspects_(suspects), fill_(fill), wrong_(wrong), departs_(std::move(departs)) {}

  std::optional<size_t> culprit() const {
    std::vector<size_t> sites;
    std::vector<size_t> races;
    for (size_t i = 0; i < suspects_.size(); ++i) {
      if ((!suspects_[i].weak || wrong_) && !suspects_[i].hold)
        (suspects_[i].reversals.empty() ? sites : races).push_back(i);
    }
    // Undefined values may hide one another, and then the last of them is named.
    std::ranges::stable_sort(sites, std::greater<>(), [&](size_t i) {
      return std::pair(suspects_[i].weak, suspects_[i].kind != Suspicion::race);
    });
    if (const std::optional<size_t> site = culprit_among(sites)) return site;
    if (const std::optional<size_t> race = culprit_among(races)) return race;
    // After one hold, no other access has the time that it had.
    for (size_t i = 0; i < suspects_.size(); ++i) {
      if (suspects_[i].hold && departs_({.hold = suspects_[i].hold}))
        return matters({}) ? std::nullopt : std::optional(i);
    }
    return std::nullopt;
  }

 private:
  using Indices = std::span<const size_t>;

  bool matters(Indices chosen) const {
    Experiment experiment{.fill = fill_};
    for (const size_t index : chosen) {
      const Suspect& suspect = suspects_[index];
      if (suspect.reversals.empty()) experiment.sites.insert(suspect.site);
      for (const Reversal& reversal : suspect.reversals)
        experiment.reversals.emplace(reversal.time, reversal);
    }
    return departs_(experiment);
  }

  // The last of the fewest first suspects that matter together.
  std::optional<size_t> culprit_among(Indices all) const {
    if (all.empty()) return std::nullopt;
    if (!matters(all)) {
      // Their effects may cancel, which is worth a second look if something is wrong.
      return wrong_ && all.size() > 1 ? culprit_among(all.first(1)) : std::nullopt;
    }
    size_t enough = all.size();
    for (size_t too_few = 0; too_few + 1 < enough;) {
      const size_t middle = std::midpoint(too_few, enough);
      (matters(all.first(middle)) ? enough : too_few) = middle;
    }
    // After one reversal a run may take another course, in which the others mean nothing.
    const bool is_exact = enough == 1 || suspects_[all[enough - 1]].reversals.empty();
    if (!is_exact && !matters(all.subspan(enough - 1, 1))) return std::nullopt;
    return matters({}) ? std::nullopt : std::optional(all[enough - 1]);
  }

  std::span<const Suspect> suspects_;
  uint8_t fill_;
  bool wrong_;
  Departs departs_;
};

}  // namespace fusecheck::emulator

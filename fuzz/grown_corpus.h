// The cases that campaigns keep for what they reached: on disk, and on their way between guides.
#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "fuzz/archive.h"
#include "fuzz/guide.h"
#include "fuzz/runner.h"

namespace fusecheck {

// Any thread may use it.
class GrownCorpus {
 public:
  static constexpr size_t kNoGuide = SIZE_MAX;

  GrownCorpus(const Space& space, Archive archive) : space_(space), archive_(std::move(archive)) {}

  // Notices files that an earlier campaign, or one that runs beside this one, has written.
  void look_for_files();
  // The next of those that fits the target.
  std::optional<Case> next_stored();

  // Keeps the case if it has a feature that is new or much cheaper. `guide` has seen it already.
  void offer(const Case& subject, const Features& features, size_t guide, bool stored);
  // Some of the entries from `cursor` on, which it advances, without those that `guide` has seen.
  std::vector<Entry> entries_for(size_t guide, size_t& cursor) const;

  // Sets the record's count of kept cases and its notes. Returns the number of features.
  int64_t describe(TargetRecord& record) const;

 private:
  void note(const std::string& problem);

  const Space& space_;
  Archive archive_;
  mutable std::mutex mutex_;
  FeatureTable table_;
  std::vector<std::pair<size_t, Entry>> entries_;  // each with its guide
  std::set<std::string> known_files_;
  std::deque<std::filesystem::path> waiting_;
  std::string problem_;  // the first
};

struct Pruned {
  size_t kept = 0;
  size_t removed = 0;
};

// Removes the target's grown cases that have no feature beyond those of cheaper ones. Findings, and
// files that it cannot read or run, stay.
Pruned prune(Runner& runner, const std::filesystem::path& corpus);

}  // namespace fusecheck

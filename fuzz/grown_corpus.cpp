#include "fuzz/grown_corpus.h"

#include "harness/cases/corpus.h"
#include "harness/common/error.h"
#include "harness/numbers/random.h"
#include "harness/worker/wire_case.h"

namespace fusecheck {

namespace fs = std::filesystem;

namespace {

constexpr size_t kMaxBytesAtOnce = 32768;

CaseFile load_fitting(const Space& space, const fs::path& path) {
  CaseFile file = load_case_file(path);
  try {
    adopt(space, file.subject);
  } catch (const InputError& error) {
    throw InputError(path.string() + " does not fit: " + error.what());
  }
  return file;
}

// What a process that was killed had begun to write.
void remove_old_drafts(const fs::path& folder) {
  const auto old = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".tmp" && path.stem().stem().extension() == ".json" &&
        entry.last_write_time(ignored) < old)
      fs::remove(path, ignored);
  }
}

}  // namespace

void GrownCorpus::look_for_files() {
  const std::vector<fs::path> files = case_files(grown_folder(archive_.corpus, space_.info.name));
  const std::scoped_lock lock(mutex_);
  for (const fs::path& path : files) {
    if (known_files_.insert(path.filename()).second) waiting_.push_back(path);
  }
}

std::optional<Case> GrownCorpus::next_stored() {
  while (true) {
    std::unique_lock lock(mutex_);
    if (waiting_.empty()) return std::nullopt;
    const fs::path path = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      return load_fitting(space_, path).subject;
    } catch (const InputError& error) {
      note(std::string("some of the corpus is passed over: ") + error.what());
    }
  }
}

void GrownCorpus::offer(const Case& subject, const Features& features, size_t guide, bool stored) {
  if (features.empty()) return;
  const uint8_t cost = cost_of(space_, subject);
  std::unique_lock lock(mutex_);
  Entry entry{.features = table_.add(features, cost)};
  if (entry.features.empty() && !stored) return;
  entry.subject = pack(subject);
  // It was kept for something, which this device may be unable to see.
  if (entry.features.empty())
    entry.features = {static_cast<uint32_t>(mix(entries_.size()) % kFeatures)};
  entries_.emplace_back(guide, std::move(entry));
  if (stored) return;
  const CaseFile file{space_.info.name, archive_.plugin, space_.info.signature, {}, "",
                      subject,          archive_.gpu};
  known_files_.insert(case_path(archive_.corpus, file).filename());
  lock.unlock();
  try {
    save_case_file(archive_.corpus, file);
  } catch (const InputError& error) {
    note(std::string("some new cases were not saved: ") + error.what());
  }
}

std::vector<Entry> GrownCorpus::entries_for(size_t guide, size_t& cursor) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Entry> entries;
  for (size_t bytes = 0; cursor < entries_.size() && bytes < kMaxBytesAtOnce; ++cursor) {
    const auto& [seen_by, entry] = entries_[cursor];
    if (seen_by == guide) continue;
    entries.push_back(entry);
    bytes += entry.subject.size() + sizeof(uint32_t) * entry.features.size();
  }
  return entries;
}

int64_t GrownCorpus::describe(TargetRecord& record) const {
  const std::scoped_lock lock(mutex_);
  record.reach.kept_cases = std::ssize(entries_);
  if (!problem_.empty()) record.notes.push_back(problem_);
  return table_.size();
}

void GrownCorpus::note(const std::string& problem) {
  const std::scoped_lock lock(mutex_);
  if (problem_.empty()) problem_ = problem;
}

Pruned prune(Runner& runner, const fs::path& corpus) {
  const Space& space = runner.space();
  Pruned pruned;
  std::vector<std::tuple<uint8_t, fs::path, Features>> cases;
  for (const fs::path& path : case_files(grown_folder(corpus, space.info.name))) {
    CaseFile file;
    try {
      file = load_fitting(space, path);
    } catch (const InputError&) {
      ++pruned.kept;
      continue;
    }
    if (file.target != space.info.name) continue;
    const Outcome outcome = runner.run(file.subject, {Occasion::long_search, Tracing::coverage});
    file.subject = with_fitted_gradients(std::move(file.subject), outcome);
    cases.emplace_back(cost_of(space, file.subject), path, features_of(file.subject, outcome));
  }
  std::ranges::stable_sort(cases, {}, [](const auto& one) {
    return std::pair(std::get<0>(one), -std::ssize(std::get<2>(one)));
  });
  FeatureTable table;
  for (const auto& [cost, path, features] : cases) {
    const bool needed = features.empty() || !table.add(features, cost).empty();
    if (!needed) fs::remove(path);
    ++(needed ? pruned.kept : pruned.removed);
  }
  remove_old_drafts(operation_folder(corpus, space.info.name));
  remove_old_drafts(grown_folder(corpus, space.info.name));
  return pruned;
}

}  // namespace fusecheck

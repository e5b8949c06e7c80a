#include "harness/emulator/backlog.h"

#include <memory>
#include <utility>

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kRepeatsThatRun = 8;
constexpr uint64_t kCostThatWaits = 20'000'000;  // about a second, from the first repeat
constexpr size_t kMaxDone = 4096;
constexpr size_t kMaxWaiting = size_t{1} << 20U;
constexpr uint64_t kMaxFreedBytes = uint64_t{1} << 30U;

}  // namespace

void Backlog::forbid() {
  catch_up();
  forbidden_ = true;
}

const Backlog::Done* Backlog::repeat_of(uint64_t key) {
  if (forbidden_ || depth_ > 0 || catching_up_) return nullptr;
  const auto known = done_.find(key);
  repeats_in_row_ = known == done_.end() ? 0 : repeats_in_row_ + 1;
  if (repeats_in_row_ > 0 && known->second.cost >= kCostThatWaits)
    repeats_in_row_ += kRepeatsThatRun;
  const bool waits = repeats_in_row_ > kRepeatsThatRun && waiting_.size() < kMaxWaiting;
  return waits ? &known->second : nullptr;
}

bool Backlog::has_room_for(uint64_t allocation) const {
  return !waiting_.empty() && waiting_.size() < kMaxWaiting && !is_freed(allocation);
}

void Backlog::add(const std::string& what, std::function<void()> work) {
  names_.insert(what);
  waiting_.push_back(std::move(work));
}

void Backlog::run(std::optional<uint64_t> key, const std::function<void()>& work) {
  catch_up();
  running_ = key;
  cost_ = 0;
  ++depth_;
  const std::unique_ptr<Backlog, void (*)(Backlog*)> leave(this, [](Backlog* self) {
    --self->depth_;
    self->running_.reset();
  });
  work();
}

void Backlog::note_done(const std::string& what, const Footprint& footprint) {
  if (!running_ || forbidden_) return;
  if (done_.size() >= kMaxDone) done_.clear();
  done_[*running_] = {what, footprint, cost_};
}

void Backlog::free(Run allocation, std::function<void()> release) {
  std::erase_if(done_, [&](const auto& entry) {
    return std::ranges::count(entry.second.footprint, allocation.begin, &Extent::allocation) > 0;
  });
  if (waiting_.empty()) return release();
  freed_.insert(allocation.begin);
  freed_bytes_ += allocation.end - allocation.begin;
  waiting_.push_back(std::move(release));
}

void Backlog::limit_memory() {
  if (freed_bytes_ > kMaxFreedBytes) catch_up();
}

void Backlog::catch_up() {
  if (waiting_.empty()) return;
  names_.clear();
  freed_.clear();
  freed_bytes_ = repeats_in_row_ = 0;
  catching_up_ = true;
  for (const std::function<void()>& work : std::exchange(waiting_, {})) work();
  catching_up_ = false;
}

}  // namespace fusecheck::emulator

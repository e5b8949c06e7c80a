#include "harness/emulator/checkers/contention.h"

#include <span>

#include "harness/numbers/random.h"

namespace fusecheck::emulator {
namespace {

constexpr size_t kMaxPairs = 12;  // of a launch, since each costs a run
// The other access may have to wait for the held one, or may never come now.
constexpr uint32_t kMostHeldTurns = 200;
constexpr uint64_t kMostHeldInstructions = 1'000'000;
constexpr uint32_t kTurnsAfterOther = 3;

}  // namespace

std::optional<size_t>* Contention::choose(const Visit& earlier, const Visit& later, uint64_t seed) {
  Pair& pair = pairs_[{earlier.pc(), later.pc()}];
  // The other seeds belong to a search, whose cases each take another conflict.
  const std::span kept = std::span(pair.suspects).first(seed == 0 ? pair.suspects.size() : 1);
  if (kept[0] && std::exchange(pair.last_time, earlier.time) == earlier.time) return nullptr;
  if (kept.back()) {
    ++pair.seen;
    const uint64_t drawn = mix(seed, pair.seen) % (pair.seen + kept.size());
    return drawn < kept.size() ? &kept[drawn] : nullptr;
  }
  const auto is_taken = [](const auto& entry) { return entry.second.suspects[0].has_value(); };
  if (!kept[0] && pairs_.size() > kMaxPairs &&
      std::cmp_greater_equal(std::ranges::count_if(pairs_, is_taken), kMaxPairs))
    return nullptr;
  pair.last_time = earlier.time;
  return &*std::ranges::find_if(kept, [](const auto& place) { return !place; });
}

bool Contention::holds_back(const Warp& warp, uint32_t now) {
  if (!hold_) return false;
  const uint32_t own = thread_of(warp);
  const uint64_t executed = warp.block->grid->executed;
  if (warp_of(own) != warp_of(hold_->thread)) {
    if (held_since_ && warp_of(own) == warp_of(hold_->other_thread) &&
        warp.pc + 1 == hold_->other_pc)
      turns_left_ = std::min(turns_left_, kTurnsAfterOther);
    return false;
  }
  if (!held_since_) {
    if (now + 1 != hold_->time) return false;
    held_since_ = executed;
    turns_left_ = kMostHeldTurns;
  }
  if (turns_left_-- > 0 && executed - *held_since_ < kMostHeldInstructions) return true;
  hold_.reset();
  return false;
}

void Contention::note_turn(uint32_t thread, uint64_t old) { turns += mix(thread, old); }

}  // namespace fusecheck::emulator

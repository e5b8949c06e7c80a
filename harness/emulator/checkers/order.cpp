#include "harness/emulator/checkers/order.h"

#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {
namespace {

// For a thread of any block of the same launch.
Actor block_of(uint32_t thread, const Block& any) {
  const auto threads = static_cast<uint32_t>(any.warps.size()) * kWarpSize;
  return block_from(thread - thread % threads);
}

}  // namespace

void publish(const Warp& warp, Clock& into) {
  const Block& block = *warp.block;
  into.join(block.known);
  if (&into != &warp.record.known) into.join(warp.record.known);
  if (block.ordered > block.started) into.raise(block_from(block.first_thread), block.ordered);
  into.raise(warp_of(thread_of(warp)), block.grid->sanitizer.now);
}

void order_block(Block& block) {
  block.ordered = block.grid->sanitizer.now;
  for (Warp& warp : block.warps) {
    block.known.join(warp.record.known);
    warp.record.known.clear();
  }
}

void fence_async_proxy(Warp& warp) {
  publish(warp, warp.record.known);
  warp.record.known.fence();
}

bool is_fenced(const Visit& write, const Block& block, const AsyncIssue& issue) {
  return write.time <= std::max(issue.known.of(warp_of(write.thread)).fenced,
                                issue.known.of(block_of(write.thread, block)).fenced);
}

uint32_t Observer::time_of(Actor actor) const {
  if (issue != nullptr) return issue->known.of(actor).time;
  const Block& block = *warp.block;
  if (actor == block_from(block.first_thread)) return block.ordered;
  const uint32_t met = actor == warp_of(thread_of(warp)) ? warp.record.ordered : 0;
  return std::max({met, warp.record.known.of(actor).time, block.known.of(actor).time});
}

void Order::begin_launch() {
  handovers.clear();
  unit_blocks_.clear();
}

uint32_t Order::add_unit(const Block& block) {
  block.cluster->asynchronous = true;
  unit_blocks_.push_back(block.first_thread);
  return kFirstAsyncThread + static_cast<uint32_t>(unit_blocks_.size() - 1) * kWarpSize;
}

bool Order::precedes(const Visit& earlier, const Observer& observer, bool unacquired) const {
  const Block& own = *observer.warp.block;
  // By far the most common order is that of a barrier of the observer's block.
  if (earlier.time <= own.ordered && earlier.time > own.started &&
      earlier.thread - own.first_thread < own.warps.size() * kWarpSize)
    return true;
  const Actor warp = warp_of(earlier.thread);
  const Actor block = earlier.thread >= kFirstAsyncThread ? warp : block_of(earlier.thread, own);
  if (earlier.time <= observer.time_of(block) || earlier.time <= observer.time_of(warp))
    return true;
  const auto carried = [&](const Clock& known) {
    return handovers.carried(known, {warp, block}, earlier.time, unacquired);
  };
  return observer.issue != nullptr ? carried(observer.issue->known)
                                   : carried(observer.warp.record.known) || carried(own.known);
}

}  // namespace fusecheck::emulator

// Which accesses of a launch come before which, by vector clocks. A warp counts as one actor for
// other warps.
#pragma once

#include "harness/emulator/checkers/handovers.h"

namespace fusecheck::emulator {

// Adds all that a warp knows to be done, its own accesses included.
void publish(const Warp& warp, Clock& into);
// All of a block's threads have met.
void order_block(Block& block);
// Asynchronous reads that come after this see the writes that the warp knows of.
void fence_async_proxy(Warp& warp);

// What a warp knows, or an asynchronous operation that it issues.
struct Observer {
  const Warp& warp;
  const AsyncIssue* issue = nullptr;

  uint32_t time_of(Actor actor) const;
};

class Order {
 public:
  void begin_launch();

  // A new asynchronous unit of this block.
  uint32_t add_unit(const Block& block);
  // The first thread of each unit's block.
  const std::vector<uint32_t>& unit_blocks() const { return unit_blocks_; }

  // `unacquired` is as for Handovers::carried.
  bool precedes(const Visit& earlier, const Observer& observer, bool unacquired = false) const;

  Handovers handovers;

 private:
  std::vector<uint32_t> unit_blocks_;
};

// Whether an ordinary write, a proxy fence and an issue come in this order.
bool is_fenced(const Visit& write, const Block& block, const AsyncIssue& issue);

}  // namespace fusecheck::emulator

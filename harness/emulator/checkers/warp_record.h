// What the checkers remember of one warp. Instructions change it only through events.h.
#pragma once

#include <deque>
#include <vector>

#include "harness/emulator/checkers/clock.h"
#include "harness/emulator/program.h"

namespace fusecheck::emulator {

struct MBarrier;

struct FinalStore {
  uint32_t pc = 0;
  Mask lanes = 0;
  uint32_t barriers_passed = 0;
};

// Asynchronous work that is waited for in groups.
struct AsyncGroups {
  std::deque<uint32_t> committed;  // when each open group was closed
  uint32_t done = 0;               // what was issued up to then has been waited for

  void wait(uint64_t left_open) {
    for (; committed.size() > left_open; committed.pop_front())
      done = std::max(done, committed.front());
  }
};

// The wgmma that writes a register.
struct PendingResult {
  uint32_t time = 0;
  uint32_t pc = 0;
};

struct FailedWait {
  const MBarrier* barrier = nullptr;
  uint32_t pc = 0;
  uint32_t lane = 0;
};

// Times are the sanitizer's.
struct WarpRecord {
  uint32_t ordered = 0;  // when its lanes last met
  Clock known;           // beyond what its whole block knows
  FinalStore last_store;
  FailedWait failed_wait;
  AsyncGroups bulk_stores;
  uint32_t bulk_reader = 0;  // their two units, since the reads can be waited for alone
  uint32_t bulk_writer = 0;
  AsyncGroups products;
  uint32_t last_product = 0;
  std::vector<PendingResult> results;  // by slot / kWarpSize

  // For a warp of the next block.
  void restart(uint32_t now) {
    known.clear();
    last_store = {};
    failed_wait = {};
    bulk_reader = bulk_writer = 0;
    for (AsyncGroups* groups : {&bulk_stores, &products}) {
      groups->committed.clear();
      groups->done = now;
    }
  }

  bool has_product_in_flight() const { return last_product > products.done; }
};

}  // namespace fusecheck::emulator

#include "harness/emulator/backlog.h"

#include <gtest/gtest.h>

namespace fusecheck::emulator {
namespace {

// Of the same work, before one may wait.
int runs_of(uint64_t cost) {
  constexpr uint64_t kKey = 7;
  Backlog backlog;
  int runs = 0;
  for (; runs < 100 && backlog.repeat_of(kKey) == nullptr; ++runs) {
    backlog.run(kKey, [&] {
      backlog.note_cost(cost);
      backlog.note_done("a kernel", {});
    });
  }
  return runs;
}

TEST(Backlog, CostlyWorkWaitsFromItsFirstRepeat) {
  EXPECT_EQ(runs_of(1000), 9);
  EXPECT_EQ(runs_of(1'000'000'000), 1);
}

}  // namespace
}  // namespace fusecheck::emulator

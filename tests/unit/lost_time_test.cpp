#include "fuzz/lost_time.h"

#include <gtest/gtest.h>

namespace fusecheck {
namespace {

TEST(LostTime, CasesInSeveralJobsAtOnceCountOnce) {
  LostTime lost;
  for (int job = 0; job < 16; ++job) lost.add({Why::time_up}, 8, 60);
  EXPECT_FALSE(lost.most_of(60));
}

TEST(LostTime, CasesInTurnAddUpUnderTheirMainReason) {
  LostTime lost;
  lost.add({Why::too_slow}, 25, 30);
  EXPECT_FALSE(lost.most_of(60));
  lost.add({Why::time_up}, 10, 60);
  EXPECT_EQ(lost.most_of(60).value_or(Reason{}).why, Why::too_slow);
}

}  // namespace
}  // namespace fusecheck

#include "harness/emulator/checkers/shadow.h"

#include <gtest/gtest.h>

#include "harness/emulator/checkers/stretches.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kSomeChunk = 1 << 20;

TEST(Shadow, AWideCellSplitsIntoItsLanes) {
  Shadow shadow;
  Shadow::Chunk* chunk = shadow.chunk(kSomeChunk, Shadow::kChunkShift, true);
  ASSERT_EQ(chunk->cells.size(), 1);
  chunk->cells[0].write = {7, 64, 5 | 4U << Visit::kLaneShiftAt};  // 16 bytes for each lane
  for (const uint32_t shift : {7, 4, 0}) {
    chunk = shadow.chunk(kSomeChunk, shift, false);
    for (uint64_t byte = 0; byte < Shadow::kChunkBytes; byte += 1U << shift) {
      const Visit& write = chunk->at(kSomeChunk + byte)->write;
      ASSERT_EQ(std::tuple(write.time, write.thread, write.pc()), std::tuple(7, 64 + byte / 16, 5));
    }
  }
  shadow.clear();
  EXPECT_EQ(shadow.chunk(kSomeChunk, 2, false)->at(kSomeChunk)->write.time, 0);
}

TEST(Shadow, StretchesEndAtGapsAndAtChunks) {
  Access access{.bytes = 4, .lanes = kAllLanes & ~kLaneBits[20], .follows = kAllLanes};
  for (uint64_t lane = 0; lane < kWarpSize; ++lane)
    access.addresses[lane] = kSomeChunk - 32 + 4 * lane;
  std::vector<std::array<uint32_t, 3>> found;
  for_each_stretch(access, [&](const Stretch& stretch) {
    found.push_back({stretch.first_lane, stretch.bytes, stretch.shift()});
  });
  EXPECT_EQ(found, (std::vector<std::array<uint32_t, 3>>{{0, 32, 5}, {8, 48, 4}, {21, 44, 2}}));
}

}  // namespace
}  // namespace fusecheck::emulator

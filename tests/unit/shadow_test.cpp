#include "harness/emulator/checkers/shadow.h"

#include <gtest/gtest.h>

#include "harness/emulator/checkers/stretches.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kSomeChunk = 1 << 20;

TEST(Shadow, AWideCellSplitsIntoItsLanes) {
  Shadow shadow;
  Shadow::Chunk* chunk = shadow.chunk(kSomeChunk, Shadow::kChunkShift);
  ASSERT_EQ(chunk->shift, Shadow::kChunkShift);
  chunk->cells[0].write = {7, 64, 5 | 4U << Visit::kLaneShiftAt};  // 16 bytes for each lane
  for (const uint32_t shift : {7, 4, 0}) {
    chunk = shadow.chunk(kSomeChunk, shift);
    for (uint64_t byte = 0; byte < Shadow::kChunkBytes; byte += 1U << shift) {
      const Visit& write = chunk->at(kSomeChunk + byte)->write;
      ASSERT_EQ(std::tuple(write.time, write.thread, write.pc()), std::tuple(7, 64 + byte / 16, 5));
    }
  }
  shadow.clear();
  EXPECT_EQ(shadow.chunk(kSomeChunk, 2)->at(kSomeChunk)->write.time, 0);
}

TEST(Shadow, TwoConflictOnlyWhereOneWritesAByteThatTheOtherVisits) {
  Shadow wide;
  Shadow narrow;
  wide.chunk(kSomeChunk, 4)->at(kSomeChunk)->reads[0].time = 1;
  wide.chunk(kSomeChunk, 4)->at(kSomeChunk + 16)->write.time = 2;
  narrow.chunk(kSomeChunk, 0)->at(kSomeChunk + 15)->reads[0].time = 1;
  narrow.chunk(kSomeChunk, 0)->at(kSomeChunk + 32)->write.time = 2;
  wide.chunk(kSomeChunk, 4)->written = narrow.chunk(kSomeChunk, 0)->written = true;
  EXPECT_FALSE(wide.conflicts_with(narrow));
  narrow.chunk(kSomeChunk, 0)->at(kSomeChunk + 31)->reads[0].time = 3;
  EXPECT_TRUE(wide.conflicts_with(narrow));
  EXPECT_TRUE(narrow.conflicts_with(wide));
}

TEST(Shadow, RemembersWhatAWriteReplacesAndOneValueForFree) {
  alignas(Shadow::kChunkBytes) std::array<std::byte, Shadow::kChunkBytes> memory{};
  memory.fill(std::byte{7});
  const auto start = std::bit_cast<uint64_t>(memory.data());
  Shadow shadow;
  Shadow::Chunk& chunk = *shadow.chunk(start, 2);
  shadow.remember(chunk, start, 64);
  EXPECT_EQ(chunk.earlier, nullptr);
  memory[67] = std::byte{9};
  shadow.remember(chunk, start + 64, 4);
  memory.fill({});
  EXPECT_EQ(std::bit_cast<uint32_t>(chunk.overwritten(start + 8, 2)), 0x0707);
  EXPECT_EQ(std::bit_cast<uint32_t>(chunk.overwritten(start + 64, 4)), 0x09070707);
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

#include "harness/emulator/checkers/shadow.h"

#include <gtest/gtest.h>

#include "harness/emulator/checkers/stretches.h"
#include "harness/emulator/checkers/visited.h"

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

TEST(Shadow, BatchesConflictOnlyWhereOneWritesAByteThatAnotherVisits) {
  AddressMap global;
  global.add({kSomeChunk, kSomeChunk + 2 * Shadow::kChunkBytes + 64});
  Visited visited;
  const auto agrees = [&](uint64_t offset, uint32_t shift, bool writes) {
    Shadow shadow;
    Cell& cell = *shadow.chunk(kSomeChunk + offset, shift)->at(kSomeChunk + offset);
    (writes ? cell.write : cell.reads[0]).time = 1;
    Visited more = visited;
    const bool result = more.add(shadow, global);
    if (result) visited = more;
    return result;
  };
  EXPECT_TRUE(agrees(0, 4, false) && agrees(16, 4, true) && agrees(15, 0, false));
  EXPECT_TRUE(agrees(32, 0, true));
  EXPECT_FALSE(agrees(31, 0, false) || agrees(15, 0, true) || agrees(32, 5, true));
  // Two halves make a chunk that is written in full.
  EXPECT_TRUE(agrees(512, 8, true) && agrees(768, 8, true));
  EXPECT_FALSE(agrees(700, 0, false));
  // What is in no allocation is a block's shared memory.
  EXPECT_TRUE(agrees(1024 + 64, 2, true) && agrees(1024 + 64, 2, true));
  EXPECT_TRUE(agrees(1024 + 60, 2, true));
  EXPECT_FALSE(agrees(1024 + 60, 2, true));
}

TEST(Shadow, GrowsOnlyToItsLimit) {
  Shadow shadow;
  const auto chunks_that_fit = [&](uint64_t limit) {
    shadow.clear(limit);
    uint64_t count = 0;
    while (shadow.chunk(kSomeChunk + count * Shadow::kChunkBytes, 2) != nullptr) ++count;
    return count;
  };
  constexpr uint64_t kForOne = Shadow::kChunkBytes / 4 * sizeof(Cell);
  EXPECT_EQ(chunks_that_fit(10 * kForOne), 10);
  EXPECT_EQ(chunks_that_fit(20 * kForOne), 20);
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

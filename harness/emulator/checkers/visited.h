// Which bytes of global memory some blocks have read and written, with nothing about who or when.
// That is enough to tell that other blocks cannot have raced with them, and takes next to no room.
#pragma once

#include <bitset>
#include <unordered_map>

#include "harness/emulator/address_map.h"
#include "harness/emulator/checkers/shadow.h"

namespace fusecheck::emulator {

class Visited {
 public:
  // Returns false if some byte has now been visited twice, and at least once by a write.
  bool add(const Shadow& shadow, const AddressMap& global);

 private:
  using Bytes = std::bitset<Shadow::kChunkBytes>;
  struct Chunk {
    Bytes seen;  // read or written
    Bytes written;
  };
  // A bit for each chunk of which that holds in full.
  struct Page {
    uint32_t seen = 0;
    uint32_t written = 0;
    uint32_t partial = 0;  // it is in `partial_` instead
  };

  static Chunk summary_of(const Shadow::Chunk& chunk, uint64_t start, const AddressMap& global);
  bool add(Page& page, uint64_t start, Chunk more);

  std::unordered_map<uint64_t, Page> pages_;     // by address
  std::unordered_map<uint64_t, Chunk> partial_;  // likewise
};

}  // namespace fusecheck::emulator

// What global memory held before a launch, so that the launch can be repeated. A piece is copied
// just before its first write, by any thread.
#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <unordered_map>

#include "harness/emulator/checkers/arena.h"
#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

class Snapshot {
 public:
  struct Piece {
    std::span<std::byte> memory;
    const std::byte* before = nullptr;
    std::once_flag copied;
  };

  void clear();
  void save(const AddressMap& global, const Access& write);

  bool has_piece_of(const Range& allocation) const;
  void restore() const;
  // In the order of their first writes.
  const std::deque<Piece>& pieces() const { return pieces_; }

 private:
  void save_around(const AddressMap& global, uint64_t address);

  const std::byte* copy_of(std::span<std::byte> memory);

  uint64_t generation_ = 1;
  std::mutex mutex_;  // for the rest
  Arena arena_;
  std::deque<Piece> pieces_;
  // For each value, a piece that is full of it. Most of those in new tensors are.
  std::array<const std::byte*, 256> uniform_{};
  std::unordered_map<uint64_t, Piece*> by_start_;
};

}  // namespace fusecheck::emulator

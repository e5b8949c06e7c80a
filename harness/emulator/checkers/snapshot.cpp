#include "harness/emulator/checkers/snapshot.h"

#include <sys/mman.h>

#include "harness/common/bytes.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kSavedPieceBytes = uint64_t{32} << 10U;

// A piece that this thread knows to be saved, with no need for the lock.
struct SavedPiece {
  uint64_t generation = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
};

}  // namespace

void Snapshot::clear() {
  ++generation_;
  by_start_ = decltype(by_start_)();
  pieces_.clear();
  uniform_ = {};
  arena_.clear();
}

void Snapshot::save(const AddressMap& global, const Access& write) {
  if (write.lowest != 0 && write.lowest / kSavedPieceBytes == write.highest / kSavedPieceBytes)
    return save_around(global, write.lowest);
  for_each_lane(write.lanes, [&](uint32_t lane) { save_around(global, write.addresses[lane]); });
}

void Snapshot::save_around(const AddressMap& global, uint64_t address) {
  // Each thread of a block may write a row of its own.
  thread_local std::array<SavedPiece, 4093> recent;
  SavedPiece& known = recent[address / kSavedPieceBytes % recent.size()];
  if (known.generation == generation_ && address >= known.begin && address < known.end) return;
  const Range* range = global.find(address);
  if (range == nullptr) return;
  const uint64_t aligned = address - address % kSavedPieceBytes;
  known = {generation_, std::max(aligned, range->begin),
           std::min(aligned + kSavedPieceBytes, range->end)};
  std::unique_lock lock(mutex_);
  Piece*& entry = by_start_[known.begin];
  if (entry == nullptr) {
    entry = &pieces_.emplace_back();
    entry->memory = {std::bit_cast<std::byte*>(known.begin), known.end - known.begin};
  }
  Piece& piece = *entry;
  lock.unlock();
  std::call_once(piece.copied, [&] { piece.before = copy_of(piece.memory); });
}

const std::byte* Snapshot::copy_of(std::span<std::byte> memory) {
  const bool is_whole = memory.size() == kSavedPieceBytes;
  // A new page would fault twice, once for this read and once for the write.
  if (is_whole) madvise(memory.data(), memory.size(), MADV_POPULATE_WRITE);
  const bool is_uniform = is_whole && are_all_equal(memory);
  std::unique_lock lock(mutex_);
  const std::byte*& shared = uniform_[std::to_integer<size_t>(memory[0])];
  if (is_uniform && shared != nullptr) return shared;
  auto* copy = arena_.take<std::byte>(memory.size());
  if (is_uniform) shared = copy;  // nothing reads it before the launch has ended
  lock.unlock();
  std::memcpy(copy, memory.data(), memory.size());
  return copy;
}

bool Snapshot::has_piece_of(const Range& allocation) const {
  return std::ranges::any_of(by_start_, [&](const auto& entry) {
    return entry.first >= allocation.begin && entry.first < allocation.end;
  });
}

void Snapshot::restore() const {
  for (const Piece& piece : pieces_)
    std::copy_n(piece.before, piece.memory.size(), piece.memory.begin());
}

}  // namespace fusecheck::emulator

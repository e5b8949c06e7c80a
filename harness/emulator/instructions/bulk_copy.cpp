// Bulk copies and reductions, plain and through a tensor map (TMA), and st.async and red.async.
#include "harness/emulator/block.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/instructions/tensor_box.h"
#include "harness/emulator/mbarriers.h"

namespace fusecheck::emulator {
namespace {

// An instruction's operands. A tensor map takes the place of the global address, and the long
// operands then hold the coordinates.
enum BulkOperand : uint8_t {
  kTo,
  kFrom,
  kSize,
  kBarrier,
  kReceivers,
  kFromSpace,
  kElement,
  kOptions
};
// A pair's copy signals in whichever of its two blocks the mbarrier's address names.
enum BulkOption : uint8_t { kForPair = 1, kFourRows = 2 };

constexpr uint32_t kBoxAlignment = 128;

// One lane's copy.
class BulkCopy {
 public:
  BulkCopy(Warp& warp, const Instruction& instruction, uint32_t lane)
      : warp_(warp), instruction_(instruction), lane_(lane), access_(warp, instruction, lane) {}

  void copy_bytes() {
    const uint32_t bytes = word(instruction_.operands[kSize]);
    if (bytes % kPieceBytes != 0)
      fail(FaultKind::misaligned,
           "copies " + std::to_string(bytes) + " bytes in bulk, which is no multiple of 16");
    if (bytes >= kRankBytes) fail(FaultKind::bounds, "copies more bytes than shared memory has");
    buffer_.resize(bytes);
    const Pieces from = contiguous_pieces(address(kFrom), bytes);
    if (stores()) return store(from, contiguous_pieces(address(kTo), bytes));
    deliver([&](uint64_t to) {
      access_.read(static_cast<Space>(instruction_.operands[kFromSpace]), from, buffer_.data());
      return contiguous_pieces(to, bytes);
    });
  }

  void copy_box() {
    const TensorMap map = read_map(address(stores() ? kTo : kFrom));
    std::vector<int32_t> coordinates(instruction_.mode.count);
    for (size_t i = 0; i < coordinates.size(); ++i)
      coordinates[i] = static_cast<int32_t>(word(long_operands(warp_, instruction_)[i]));
    type_ = map.type();
    if (map.is_padded() && coordinates[0] % 128 != 0)
      fail(FaultKind::misaligned,
           "copies padded elements from an index that is no multiple of 128");
    if (int64_t{coordinates[0]} * map.bits() % (int64_t{8} * kPieceBytes) != 0)
      fail(FaultKind::misaligned, "copies a box whose rows do not start at a multiple of 16 bytes");
    if (address(stores() ? kFrom : kTo) % kBoxAlignment != 0)
      fail(FaultKind::misaligned,
           "copies a box whose place in shared memory is no multiple of 128 bytes");
    if (stores() && std::ranges::min(coordinates) < 0)
      fail(FaultKind::trap, "stores a box at a negative coordinate");
    const Box box = has(kFourRows) ? rows_at(map, coordinates) : box_at(map, coordinates);
    buffer_.resize(box.bytes);
    gaps_ = box.bytes - box.bytes / map.shared_bits() * map.bits();
    if (stores() && map.is_padded()) return store_padded(map, box);
    if (stores()) return store(in_shared(map, box.global, address(kFrom)), box.global);
    deliver([&](uint64_t to) {
      fill_box(map, buffer_);
      access_.read(Space::global, box.global, buffer_.data());
      round_box(map, buffer_);
      return in_shared(map, contiguous_pieces(0, box.bytes), to);
    });
  }

  // The long operands hold the values.
  void copy_registers() {
    const uint32_t size = size_of(type_);
    buffer_.resize(size_t{size} * instruction_.mode.count);
    for (size_t i = 0; i < instruction_.mode.count; ++i) {
      std::memcpy(&buffer_[i * size],
                  &warp_.registers[long_operands(warp_, instruction_)[i] + lane_ * size / 4], size);
    }
    deliver(
        [&](uint64_t to) { return contiguous_pieces(to, static_cast<uint32_t>(buffer_.size())); });
  }

 private:
  bool stores() const { return instruction_.mode.space == Space::global; }
  bool has(BulkOption option) const { return (instruction_.operands[kOptions] & option) != 0; }
  uint32_t word(Slot slot) const { return warp_.registers[slot + lane_]; }
  uint64_t address(BulkOperand operand) const {
    return words<uint64_t>(warp_, instruction_.operands[operand])[lane_];
  }

  [[noreturn]] void fail(FaultKind kind, const std::string& what) const {
    throw Fault(kind, describe_thread(warp_, lane_) + " " + what);
  }

  TensorMap read_map(uint64_t at) const {
    const TensorMap map =
        read_tensor_map(resolve_one(warp_, lane_, Space::generic, at, kTensorMapBytes, 64));
    if (at - kLocalWindow < kWindowBytes || at - kSharedWindow < kWindowBytes)
      fail(FaultKind::trap,
           "uses a tensor map that is neither in global or constant memory nor a __grid_constant__ "
           "parameter");
    if (const std::string problem = map.problem(); !problem.empty())
      fail(FaultKind::trap, "uses a tensor map with " + problem);
    if (has(kFourRows) && map.box[1] != 1)
      fail(FaultKind::trap, "gathers or scatters with a tensor map whose box is not one row");
    if (map.last_dimension + 1 != (has(kFourRows) ? 2 : instruction_.mode.count))
      fail(FaultKind::trap, "uses a tensor map of another rank than its instruction has");
    return map;
  }

  void store_padded(const TensorMap& map, const Box& box) {
    if (map.bits() == 4) fail(FaultKind::trap, "stores a box of padded 4-bit elements");
    store(in_shared(map, contiguous_pieces(0, box.bytes), address(kFrom)), box.global);
  }

  void store(const Pieces& from, const Pieces& to) {
    const auto [reader, writer] = announce::bulk_store(warp_);
    access_.issue.unit = reader;
    access_.read(Space::shared, from, buffer_.data());
    if (gaps_ != 0) pack_box(buffer_);
    access_.issue.unit = writer;
    access_.write(Space::global, to, buffer_.data(), type_);
  }

  // `fetch(to)` fills the buffer, and says where it goes.
  template <class F>
  void deliver(F fetch) {
    const Space space = instruction_.mode.space;
    const auto send = [&](uint64_t to, uint64_t signal) {
      const std::byte* host =
          resolve_one(warp_, lane_, has(kForPair) ? Space::cluster : space, signal, 8, 8);
      MBarrier& barrier = use_mbarrier(warp_, lane_, std::bit_cast<uint64_t>(host));
      access_.issue.unit = unit_of(barrier, warp_);
      const Pieces pieces = fetch(to);
      access_.write(space, pieces, buffer_.data(), type_);
      complete_bytes(barrier, warp_, access_.issue, static_cast<uint32_t>(buffer_.size()) - gaps_);
    };
    if (instruction_.operands[kReceivers] == 0) return send(address(kTo), address(kBarrier));
    for_each_lane(word(instruction_.operands[kReceivers]) & 0xffffU, [&](uint32_t rank) {
      if (rank >= warp_.block->cluster->blocks.size())
        fail(FaultKind::bounds,
             "multicasts to rank " + std::to_string(rank) + ", which its cluster lacks");
      const uint64_t signalled =
          has(kForPair) ? (rank & ~1U) | (address(kBarrier) >> kRankShift & 1U) : rank;
      send(address(kTo) % kRankBytes + rank * kRankBytes,
           address(kBarrier) % kRankBytes + signalled * kRankBytes);
    });
  }

  Warp& warp_;
  const Instruction& instruction_;
  uint32_t lane_;
  AsyncAccess access_;
  Type type_ = static_cast<Type>(instruction_.operands[kElement]);
  std::vector<std::byte> buffer_;
  uint32_t gaps_ = 0;  // bytes of it that only pad, and that an mbarrier does not count
};

template <void (BulkCopy::*Copy)()>
void run_bulk(Warp& warp, const Instruction& instruction) {
  for_each_lane(warp.active, [&](uint32_t lane) { (BulkCopy(warp, instruction, lane).*Copy)(); });
}

// The offset is how many groups may stay open. With variant 1 only their reads are waited for.
void wait_for_stores(Warp& warp, const Instruction& instruction) {
  announce::wait_for_bulk_stores(warp, instruction.offset, instruction.mode.variant == 1);
}

void emit_bulk(Decoder& decoder, Handler run, decltype(Instruction::operands) operands,
               std::span<const ptx::Operand> more, Type type) {
  std::vector<Slot> slots;
  for (const ptx::Operand& operand : more) slots.push_back(decoder.source(operand, type));
  decoder.mode.count = static_cast<uint8_t>(slots.size());
  Instruction& instruction = decoder.emit(run);
  instruction.operands = operands;
  instruction.target = decoder.add_long_operands(slots);
}

void decode_transfer(Decoder& decoder) {
  const bool reduces = decoder.take("reduce");
  const bool boxed = decoder.take("tensor");
  const Space to = decoder.take_space();
  const Space from = decoder.take_space();
  const bool signals = decoder.take("mbarrier::complete_tx::bytes");
  if (signals == (to == Space::global) || (!signals && !decoder.take("bulk_group")))
    decoder.reject();
  if (reduces) take_update(decoder);
  const bool four_rows = decoder.take(signals ? "tile::gather4" : "tile::scatter4");
  const bool for_pair =
      boxed && signals && decoder.take_one_of({"cta_group::1", "cta_group::2"}) == 1;
  decoder.take("tile");
  decoder.ignore({"L2::"});
  decltype(Instruction::operands) slots{decoder.address(0), decoder.address(1)};
  slots[kFromSpace] = static_cast<Slot>(from);
  slots[kElement] = static_cast<Slot>(reduces && !boxed ? decoder.take_type() : Type::b8);
  slots[kOptions] = (for_pair ? kForPair : 0) | (four_rows ? kFourRows : 0);
  size_t next = 2;
  if (!boxed) slots[kSize] = decoder.source(next++, Type::u32);
  if (signals) slots[kBarrier] = decoder.address(next++);
  if (decoder.take("multicast::cluster")) slots[kReceivers] = decoder.source(next, Type::u16);
  decoder.mode.space = to;
  if (!boxed) return emit_bulk(decoder, run_bulk<&BulkCopy::copy_bytes>, slots, {}, Type::s32);
  const auto& inside = decoder.operand(signals ? 1 : 0).items;
  const int rank = decoder.take_one_of({"1d", "2d", "3d", "4d", "5d"}) + 1;
  if (inside.size() != 2 || rank == 0 || std::ssize(inside[1].items) != (four_rows ? 5 : rank) ||
      (four_rows && rank != 2))
    decoder.reject();
  emit_bulk(decoder, run_bulk<&BulkCopy::copy_box>, slots, inside[1].items, Type::s32);
}

}  // namespace

void decode_bulk_copy(Decoder& decoder) {
  if (decoder.take("commit_group")) {
    decoder.emit([](Warp& warp, const Instruction&) { announce::commit_bulk_stores(warp); });
  } else if (decoder.take("wait_group")) {
    decoder.mode.variant = decoder.take("read") ? 1 : 0;
    decoder.emit(wait_for_stores).offset = decoder.operand(0).bits;
  } else if (decoder.take("prefetch")) {
    decoder.ignore({""});
  } else {
    decode_transfer(decoder);
  }
}

void decode_async_store(Decoder& decoder) {
  const Space space = decoder.take_space();
  if (!decoder.take("mbarrier::complete_tx::bytes")) decoder.reject();
  if (decoder.opcode() == "red") take_update(decoder);
  decoder.ignore({"weak", "relaxed", "cluster", "v2", "v4"});
  const Type type = decoder.take_type();
  if (size_of(type) < 4 || !std::has_single_bit(decoder.items(1).size()) ||
      decoder.items(1).size() > 4)
    decoder.reject();
  decltype(Instruction::operands) slots{decoder.address(0)};
  slots[kBarrier] = decoder.address(2);
  slots[kElement] = static_cast<Slot>(type);
  decoder.mode.space = space;
  emit_bulk(decoder, run_bulk<&BulkCopy::copy_registers>, slots, decoder.items(1), type);
}

}  // namespace fusecheck::emulator

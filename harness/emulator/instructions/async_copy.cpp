// cp.async: copies from global to shared memory that pass no register. They are done when issued,
// and the race checker learns when they are waited for.
#include "harness/emulator/instructions/async_copy.h"

#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/synchronization.h"

namespace fusecheck::emulator {
namespace {

void copy_lanes(const Access& from, const Access& to) {
  if (from.bytes == 16) {  // by far the most common, and one instruction
    return for_each_lane(from.lanes, [&](uint32_t lane) {
      std::memcpy(host_pointer<void>(to, lane), host_pointer<void>(from, lane), 16);
    });
  }
  for_each_lane(from.lanes, [&](uint32_t lane) {
    std::memset(host_pointer<void>(to, lane), 0, to.bytes);
    if (from.bytes != 0)
      std::memcpy(host_pointer<void>(to, lane), host_pointer<void>(from, lane), from.bytes);
  });
}

// Operands: destination, source, and how many of the `count` bytes to read. The rest become zero.
struct Copy {
  void operator()(Warp& warp, const Instruction& instruction) const {
    const uint32_t bytes = instruction.mode.count;
    // The rows of a tile lie far apart, and they can arrive while the checkers look at its place.
    const uint64_t* sources = words<uint64_t>(warp, instruction.operands[1]);
    for (uint32_t lane = 0; lane < kWarpSize; lane += 2)
      __builtin_prefetch(std::bit_cast<const void*>(sources[lane] & ~kDeviceBit));
    const Access to = locate(warp, instruction, bytes, true);
    warp.copies.push_back({to, warp.pc, announce::mark(warp), warp.copy_groups});
    const uint32_t* sizes = words<uint32_t>(warp, instruction.operands[2]);
    for (Mask rest = warp.active; rest != 0;) {
      const uint32_t size = sizes[std::countr_zero(rest)];
      Access from;
      from.space = Space::global;
      from.bytes = std::min(size, bytes);
      from.alignment = bytes;
      from.lanes = rest & lanes_equal_to(sizes, size);
      std::copy_n(sources, kWarpSize, from.addresses.begin());
      if (from.bytes != 0) {
        translate(warp, from);
        announce::access(warp, instruction, from);
      }
      copy_lanes(from, to);
      rest &= ~from.lanes;
    }
  }
};

// The offset is how many of the newest groups may stay open, or else all ones. Groups are counted
// for the warp, so one that has diverged waits for everything.
void wait(Warp& warp, const Instruction& instruction) {
  const bool all = instruction.offset > UINT32_MAX || warp.active != warp.alive;
  const auto left = std::ranges::find_if(warp.copies, [&](const OpenCopy& open) {
    return !all && open.group + instruction.offset >= warp.copy_groups;
  });
  for (const OpenCopy& open : std::span(warp.copies.begin(), left))
    announce::completion(warp, open, open.access);
  warp.copies.erase(warp.copies.begin(), left);
}

Slot bytes_to_read(Decoder& decoder, Slot whole) {
  const bool has_hint = decoder.take("L2::cache_hint");
  if (decoder.operand_count() < (has_hint ? 5 : 4)) return whole;
  const ptx::Operand& operand = decoder.operand(3);
  if (operand.kind != ptx::Operand::Kind::reg ||
      decoder.frame().body.registers[operand.index] != Type::pred) {
    return decoder.source(3, Type::u32);
  }
  return decoder.compute(lanewise<uint32_t, bool, uint32_t>(
                             [](bool ignored, uint32_t size) { return ignored ? 0 : size; }),
                         {decoder.source(3, Type::pred), whole});
}

void decode_copy(Decoder& decoder) {
  if (!decoder.take("async")) decoder.reject();
  if (decoder.take("bulk")) return decode_bulk_copy(decoder);
  if (decoder.take("mbarrier")) return decode_copy_arrival(decoder);
  if (decoder.take("commit_group")) {
    decoder.emit([](Warp& warp, const Instruction&) { ++warp.copy_groups; });
    return;
  }
  if (const int way = decoder.take_one_of({"wait_group", "wait_all"}); way >= 0) {
    decoder.emit(wait).offset = way == 0 ? decoder.operand(0).bits : UINT64_MAX;
    return;
  }
  const uint64_t bytes = decoder.operand(2).bits;
  if (decoder.take_one_of({"ca", "cg"}) < 0 || decoder.take_space() != Space::shared ||
      decoder.take_space() != Space::global || (bytes != 4 && bytes != 8 && bytes != 16)) {
    decoder.reject();
  }
  const Slot sizes = bytes_to_read(decoder, decoder.literal(bytes, Type::u32));
  decoder.ignore({"L2::"});
  const Slot sources = decoder.address(1);
  const Decoder::Pointer to = decoder.pointer(0);
  decoder.mode.space = Space::shared;
  decoder.mode.unfenced = true;  // Triton and CUTLASS both feed wgmma this way
  decoder.mode.count = static_cast<uint8_t>(bytes);
  decoder.emit(handler(Copy{}), {to.base, sources, sizes}).offset = to.offset;
}

}  // namespace

void hand_over_copies(Warp& warp) {
  for (OpenCopy& open : warp.copies) {
    Access own = open.access;
    own.lanes &= warp.active;
    open.access.lanes &= ~warp.active;
    announce::completion(warp, open, own);
  }
  std::erase_if(warp.copies, [](const OpenCopy& open) { return open.access.lanes == 0; });
}

Opcodes async_copy_opcodes() { return {{"cp", decode_copy}}; }

}  // namespace fusecheck::emulator

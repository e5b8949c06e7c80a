// The mbarrier instructions. A relaxed one is taken to release or acquire like the others.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/async_copy.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/mbarriers.h"
#include "harness/emulator/synchronization.h"

namespace fusecheck::emulator {
namespace {

constexpr uint32_t kMBarrierBytes = 8;

// Calls `visit(barrier, lane, is_new)` for each active lane. Lanes nearly always share a barrier.
template <class F>
void for_each_mbarrier(Warp& warp, const Instruction& instruction, F visit) {
  const Access access = resolve(warp, instruction, kMBarrierBytes, true);
  MBarrier* barrier = nullptr;
  uint64_t last = 0;
  for_each_lane(warp.active, [&](uint32_t lane) {
    const uint64_t address = access.addresses[lane];
    const bool is_new = std::exchange(last, address) != address || barrier == nullptr;
    if (is_new) {
      Block* owner = owner_of(*warp.block->cluster, address);
      if (owner != nullptr && owner != warp.block) announce::visit(warp, lane, *owner);
      barrier = &use_mbarrier(warp, lane, address);
    }
    visit(*barrier, lane, is_new);
  });
}

// Operands: address, count.
void run_init(Warp& warp, const Instruction& instruction) {
  const Access access = resolve(warp, instruction, kMBarrierBytes, true);
  for_each_lane(warp.active, [&](uint32_t lane) {
    initialize_mbarrier(warp, lane, access.addresses[lane],
                        warp.registers[instruction.operands[1] + lane]);
  });
}

// Others may still be waiting for the last phase, so what they need stays.
void run_invalidate(Warp& warp, const Instruction& instruction) {
  resolve(warp, instruction, kMBarrierBytes, true);
}

// Operands: address, count, bytes to expect, and the state, which is the phase and the pending
// count. Variant 1 also drops out of later phases.
void run_arrive(Warp& warp, const Instruction& instruction) {
  announce::step(warp);
  for_each_mbarrier(warp, instruction, [&](MBarrier& barrier, uint32_t lane, bool is_new) {
    if (is_new) announce::release(warp, barrier);
    const uint32_t count = warp.registers[instruction.operands[1] + lane];
    expect_bytes(barrier, warp, warp.registers[instruction.operands[2] + lane]);
    words<uint64_t>(warp, instruction.operands[3])[lane] =
        uint64_t{barrier.pending} << 32U | barrier.phase;
    if (instruction.mode.variant == 1) barrier.expected -= std::min(count, barrier.expected);
    arrive(barrier, warp, lane, count);
  });
}

// Operands: address, bytes. Variant 1 completes them.
void run_expect(Warp& warp, const Instruction& instruction) {
  announce::step(warp);
  for_each_mbarrier(warp, instruction, [&](MBarrier& barrier, uint32_t lane, bool is_new) {
    const int64_t bytes = warp.registers[instruction.operands[1] + lane];
    if (is_new) announce::release(warp, barrier);
    expect_bytes(barrier, warp, instruction.mode.variant == 1 ? -bytes : bytes);
  });
}

// Operands: address, the phase or its parity, result.
void run_test(Warp& warp, const Instruction& instruction) {
  Mask passed = 0;
  const MBarrier* acquired = nullptr;
  announce::test_of_barriers(warp);
  for_each_mbarrier(
      warp, instruction, [&](const MBarrier& barrier, uint32_t lane, bool /*is_new*/) {
        if (((warp.registers[instruction.operands[1] + lane] ^ barrier.phase) & 1U) == 0) {
          announce::failed_wait(warp, lane, barrier);
          warp.stalled = true;
          return;
        }
        passed |= kLaneBits[lane];
        if (std::exchange(acquired, &barrier) != &barrier) announce::acquire(warp, barrier);
      });
  write_predicate(warp, instruction.operands[2], passed);
}

// The warp's copies count as done from here on, for those that wait for the barrier.
void run_copy_arrival(Warp& warp, const Instruction& instruction) {
  announce::step(warp);
  hand_over_copies(warp);
  for_each_mbarrier(warp, instruction, [&](MBarrier& barrier, uint32_t lane, bool is_new) {
    if (is_new) announce::release(warp, barrier);
    arrive(barrier, warp, lane, instruction.mode.variant);
  });
}

void emit_at(Decoder& decoder, size_t position, Handler run, std::array<Slot, 3> more = {}) {
  const Decoder::Pointer pointer = decoder.pointer(position);
  decoder.emit(run, {pointer.base, more[0], more[1], more[2]}).offset = pointer.offset;
}

void decode_arrive(Decoder& decoder) {
  const bool expects = decoder.take("expect_tx");
  const Slot one = decoder.literal(1, Type::u32);
  const Slot given = decoder.operand_count() > 2 ? decoder.source(2, Type::u32) : one;
  emit_at(decoder, 1, run_arrive,
          {expects ? one : given, expects ? given : decoder.literal(0, Type::u32),
           decoder.destination(0, Type::b64)});
}

void decode_mbarrier(Decoder& decoder) {
  decoder.mode.space = decoder.take_space();
  take_scope(decoder, Scope::block);
  decoder.ignore({"release", "acquire", "relaxed", "noComplete", "b64"});
  if (const int drops = decoder.take_one_of({"arrive", "arrive_drop"}); drops >= 0) {
    decoder.mode.variant = static_cast<uint8_t>(drops);
    decode_arrive(decoder);
  } else if (const int way = decoder.take_one_of({"expect_tx", "complete_tx"}); way >= 0) {
    decoder.mode.variant = static_cast<uint8_t>(way);
    emit_at(decoder, 0, run_expect, {decoder.source(1, Type::u32)});
  } else if (decoder.take_one_of({"test_wait", "try_wait"}) >= 0) {
    decoder.take("parity");  // a state's lowest bit is its parity too
    decoder.emit_flow(Flow::give_way);
    emit_at(decoder, 1, run_test,
            {decoder.source(2, Type::u32), decoder.destination(0, Type::pred)});
  } else if (decoder.take("init")) {
    emit_at(decoder, 0, run_init, {decoder.source(1, Type::u32)});
  } else if (decoder.take("inval")) {
    emit_at(decoder, 0, run_invalidate);
  } else if (decoder.take("pending_count")) {
    decoder.emit_plain(lanewise<uint32_t, uint64_t>([](uint64_t state) { return state >> 32U; }),
                       Type::u32, {Type::b64});
  } else {
    decoder.reject();
  }
}

}  // namespace

void decode_copy_arrival(Decoder& decoder) {
  decoder.mode.space = decoder.take_space();
  decoder.mode.variant = decoder.take("noinc") ? 1 : 0;
  decoder.ignore({"arrive", "b64"});
  emit_at(decoder, 0, run_copy_arrival);
}

Opcodes mbarrier_opcodes() { return {{"mbarrier", decode_mbarrier}}; }

}  // namespace fusecheck::emulator

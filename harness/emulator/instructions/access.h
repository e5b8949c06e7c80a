// What loads, stores and atomics share.
#pragma once

#include "harness/emulator/decoder.h"
#include "harness/emulator/events.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {

// The host address of each active lane, from operands[0] and the instruction's offset. Only its
// bounds are checked.
inline Access resolve(Warp& warp, const Instruction& instruction, uint32_t bytes, bool writes) {
  Access access;
  access.space = instruction.mode.space;
  access.bytes = access.alignment = bytes;
  access.writes = writes;
  access.atomic = instruction.mode.atomic;
  const Lanes<uint64_t> base(warp, instruction.operands[0]);
  const uint64_t offset = instruction.offset;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) access.addresses[lane] = base[lane] + offset;
  access.lanes = warp.active;
  translate(warp, access);
  return access;
}

// The same, and announces the access.
inline Access locate(Warp& warp, const Instruction& instruction, uint32_t bytes, bool writes) {
  Access access = resolve(warp, instruction, bytes, writes);
  announce::access(warp, instruction, access);
  return access;
}

// The same as `resolve`, for one lane and any address.
inline std::byte* resolve_one(Warp& warp, uint32_t lane, Space space, uint64_t address,
                              uint32_t bytes, uint32_t alignment) {
  Access access{.space = space, .bytes = bytes, .alignment = alignment, .lanes = kLaneBits[lane]};
  access.addresses[lane] = address;
  translate(warp, access);
  return std::bit_cast<std::byte*>(access.addresses[lane]);
}

// An instruction's registers, where they do not fit in its operands.
inline const Slot* long_operands(const Warp& warp, const Instruction& instruction) {
  return &warp.block->grid->program.long_operands[instruction.target];
}

inline void take_scope(Decoder& decoder, Scope otherwise) {
  const int scope = decoder.take_one_of({"cta", "cluster", "gpu", "gl", "sys"});
  decoder.mode.scope = scope < 0 ? otherwise : std::min(static_cast<Scope>(scope), Scope::grid);
}

template <class T>
T* host_pointer(const Access& access, uint32_t lane) {
  return reinterpret_cast<T*>(access.addresses[lane]);  // NOLINT(performance-no-int-to-ptr)
}

// Takes the state space, and drops what says nothing on a machine with one thread and no caches.
inline void take_access_modifiers(Decoder& decoder, bool writes) {
  decoder.mode.space = decoder.take_space();
  Mode& mode = decoder.mode;
  const int order = decoder.take_one_of({"volatile", "relaxed", "acquire", "acq_rel", "release"});
  mode.strong = order >= 0;
  mode.acquires = order == 2 || order == 3;
  mode.releases = order >= 3;
  // Code from before the memory model passes the caches by in this way.
  const bool is_uncached = decoder.take_one_of({"cv", "cg", "wt"}) >= 0;
  (writes ? mode.signals : mode.polls) = mode.strong || is_uncached;
  decoder.take("weak");
  take_scope(decoder, Scope::grid);
  decoder.linker().program().has_small_scopes |= mode.scope != Scope::grid;
  decoder.mode.noncoherent = decoder.take("nc");
  decoder.take_one_of({"ca", "cs", "lu", "wb"});
  decoder.ignore({"L1::", "L2::"});
}

}  // namespace fusecheck::emulator

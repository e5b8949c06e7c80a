// What loads, stores and atomics share.
#pragma once

#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/decoder.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {

// The checked host address of each active lane, from operands[0] and the instruction's offset.
inline Access locate(Warp& warp, const Instruction& instruction, uint32_t bytes, bool writes) {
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
  warp.block->grid->sanitizer.observe(warp, instruction, access);
  warp.polled = warp.polled || instruction.mode.polls;
  return access;
}

template <class T>
T* host_pointer(const Access& access, uint32_t lane) {
  return reinterpret_cast<T*>(access.addresses[lane]);  // NOLINT(performance-no-int-to-ptr)
}

// Takes the state space, and drops what says nothing on a machine with one thread and no caches.
inline void take_access_modifiers(Decoder& decoder) {
  decoder.mode.space = decoder.take_space();
  const int order = decoder.take_one_of({"volatile", "relaxed", "acquire", "acq_rel", "release"});
  decoder.mode.strong = decoder.mode.signals = order >= 0;
  decoder.mode.releases = order >= 3;
  decoder.mode.polls = decoder.take_one_of({"cv", "cg"}) >= 0 || (order >= 0 && order < 4);
  decoder.take("weak");
  decoder.take_one_of({"cta", "gpu", "sys"});
  decoder.take_one_of({"ca", "cs", "lu", "wb", "wt"});
  decoder.ignore({"nc", "L1::", "L2::"});
}

}  // namespace fusecheck::emulator

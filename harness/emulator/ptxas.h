// Asks ptxas for what only it decides.
#pragma once

#include "harness/emulator/launch.h"

namespace fusecheck::emulator {

// The registers of each of a kernel's threads. Zero if no limit can matter, as for a very short
// kernel, or if no ptxas is installed that takes this PTX.
uint32_t count_registers(const Program& program, const Profile& profile);

// Whether the kernel needs no local memory after all, so that its stores there are only moves.
bool keeps_arrays_in_registers(const Program& program, const Profile& profile);

// Whether ptxas itself adds a wait before a read of a wgmma's accumulator, or runs the kernel's
// products one at a time, as it does when it sees such a read. Nothing if it cannot be asked.
std::optional<bool> guards_accumulators(const Program& program, const Profile& profile);

}  // namespace fusecheck::emulator

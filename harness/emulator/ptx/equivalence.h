// Planted faults that the PTX alone shows to be none.
#pragma once

#include "harness/emulator/ptx/faults.h"

namespace fusecheck::emulator::ptx {

// Why no input can tell the mutant from the kernel. Empty if that is not known.
std::string why_equivalent(const Body& body, const FaultSite& site);

}  // namespace fusecheck::emulator::ptx

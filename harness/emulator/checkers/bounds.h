// Checks a warp's memory access against the exact bounds and alignment of what it touches.
#pragma once

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// Turns the addresses of the access's lanes into host addresses, or throws a Fault that names the
// thread and the nearest allocation.
void translate(Warp& warp, Access& access);

}  // namespace fusecheck::emulator

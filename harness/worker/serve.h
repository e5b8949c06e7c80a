// The body of a worker program: loads a library of targets, and judges the driver's cases.
#pragma once

#include "harness/devices/device.h"

namespace fusecheck {

// Takes main's arguments, which are the library's path alone, and returns its exit status.
int serve(Device& device, int argc, char** argv);

}  // namespace fusecheck

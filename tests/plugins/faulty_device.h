// One small kernel, y = 2 x, with a choice of faults.
#pragma once

#include "kernels/common/views.h"

enum class Fault : uint8_t {
  none,
  loops,            // for ever, from three columns on
  writes_far_away,  // from three columns on
  traps,            // from three columns on
  writes_past_end,
  misaligned,
  skips_last,  // of an odd width above 1
  narrow_offsets,
  ignores_strides,
  recurses,
};

// Both are float32 matrices. Launches one block a row, even if there is none, and checks nothing.
void launch_double(Fault fault, const kernels::View& x, const kernels::View& y, void* stream);
// Whether cudaGetLastError has an error.
bool take_launch_error();

// A few cases that show the commonest bugs about layouts, for a search that can afford few.
#pragma once

#include "harness/cases/space.h"

namespace fusecheck {

// A small and a large dense case. Then, for each kind of layout, the small one with all its
// upstream gradients in it, and with all its arguments in it. Those that Triton seldom compiles
// anew for come first.
std::vector<Case> each_layout(const Space& space);

}  // namespace fusecheck

// Puts a function into the circumstances that change its arguments: autocast, and tiling. In both,
// its results are still the case's own, so the same truth judges them.
#pragma once

#include "harness/judge/reference.h"
#include "harness/torch/call.h"

namespace fusecheck {

// The results refer to all but the function.
Callable under_autocast(const Callable& function, const Signature& signature, const Case& subject,
                        const std::vector<OutputInfo>& expected);
// Only the last tile's results are returned, so only it gets a gradient.
Callable tiled(const Callable& function, const Signature& signature, const Case& subject,
               const Tiling& tiling);

}  // namespace fusecheck

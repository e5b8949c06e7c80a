// Calls a function with a tiled case's repeated arguments, and tells whether that is sound.
#pragma once

#include "harness/judge/attempts.h"

namespace fusecheck {

// Only the last tile's results are returned, so only it gets a gradient. With `first`, there are
// two tiles, of which that is the first.
Callable tiled(const Callable& function, const Signature& signature, const Case& subject,
               const std::vector<OutputInfo>& expected, int64_t tiles, const Tensors& first = {});

// Whether the reference's results for the last tile depend on no other tile.
bool is_separable(const Trial& trial, const Inputs& inputs, const Reference& reference);

// The tensors to take past 2^31, each as its elements in one tile: the largest argument, and a far
// larger one that the kernel allocates. One is left out if it would take extraordinary sizes.
std::vector<int64_t> tensors_to_lengthen(const Trial& trial, const Inputs& inputs,
                                         const Reference& reference);

}  // namespace fusecheck

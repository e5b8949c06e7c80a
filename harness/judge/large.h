// Cases that are too large to compute as they stand: tiled ones, which --large adds, and dry ones.
#pragma once

#include "harness/judge/kernel_run.h"
#include "harness/judge/truth.h"

namespace fusecheck {

// The tensors of a tiled case to take past 2^31, each as its elements in one tile: the largest
// argument, and a far larger one that the kernel allocates. One is left out if it would take
// extraordinary sizes, and all are if the reference's results for one tile depend on the others.
std::vector<int64_t> tensors_to_lengthen(const Trial& trial, const Truth& truth);

// A tiled case on the emulator, with a tensor of `elements` in each tile. It has no results, and as
// its symptom only a refused launch or an access far before a tensor.
KernelRun check_addresses(const Trial& trial, const Truth& truth, int64_t elements);

// A dry case on either device. Its only symptom is a refused launch. If the kernel did not come
// through for another cause, that is the reason.
KernelRun check_launches(const Trial& trial, const Inputs& inputs);

}  // namespace fusecheck

// Turns each list of tensors into as many tensors as it may hold, so that all else sees only those.
#pragma once

#include <span>

#include "harness/signature/signature.h"

namespace fusecheck {

// A size that only lists have becomes one size for each element: N_0, N_1 and so on. The limits on
// it, which stand in `limit_lists`, are repeated for each.
void expand_lists(Signature& signature, std::span<std::vector<Limit>* const> limit_lists);

}  // namespace fusecheck

// Moves between valid sizes. Every step starts from valid sizes and ends at valid ones, so the
// generator and the shrinker never have to reject a case.
#pragma once

#include "harness/signature/signature.h"

namespace fusecheck {

std::optional<Sizes> smallest_sizes(const std::vector<Limit>& limits, size_t count);

// The first limit that cannot be met together with those before it, or null.
const Limit* first_conflict(const std::vector<Limit>& limits, size_t count);

// A size's value in the simplest case. `size` may be a leading dimension.
int64_t simplest_size(const Signature& signature, size_t size);

// Sets one size, and changes others, as little as it can, where the limits demand it.
std::optional<Sizes> with_size(const Signature& signature, Sizes sizes, size_t size, int64_t value);

// The same for a valid value close to `wanted`. At worst nothing changes.
Sizes with_size_near(const Signature& signature, const Sizes& sizes, size_t size, int64_t wanted);

// Changes one size for each dimension, so that they have these lengths. It does not check the
// limits.
std::optional<Sizes> with_dimensions(const Signature& signature, Sizes sizes,
                                     const std::vector<Expression>& dimensions,
                                     const Sizes& lengths);

// The numbers in the limits on a size, in order: its bounds, its choices and its divisors.
std::vector<int64_t> landmarks(const Signature& signature, const Sizes& sizes, size_t size);

}  // namespace fusecheck

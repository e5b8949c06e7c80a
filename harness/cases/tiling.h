// Tiling repeats a case's arguments along one size, until a tensor has over 2^31 elements.
#pragma once

#include "harness/cases/space.h"

namespace fusecheck {

// The axis of a tensor that is this size. Nothing if there is none.
std::optional<size_t> axis_of_size(const TensorParameter& parameter, const Case& subject,
                                   size_t size);

// Whether a tensor holds indices into this size. Tiling makes them point into the last tile.
bool indexes_size(const TensorParameter& parameter, const Case& subject, size_t size);

// Whether the arguments can be repeated along a size: it stands alone in each shape that has it,
// and no limit and no value but an index depends on it.
bool can_tile(const Space& space, const Case& subject, size_t size);

// The elements of the largest argument that a tiled case repeats.
int64_t tile_elements(const Signature& signature, const Case& subject);

// Enough tiles of this many elements that the last one lies past `element`.
constexpr int64_t tile_count(int64_t elements, int64_t element = kPastInt32) {
  return element / elements + 2;
}

}  // namespace fusecheck

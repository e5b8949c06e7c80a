// Where the elements of a TMA copy's box are, in the tensor and in shared memory.
#pragma once

#include "harness/emulator/instructions/async_access.h"
#include "harness/emulator/tensor_map.h"

namespace fusecheck::emulator {

// Offsets are those of a dense buffer that holds the box.
struct Box {
  uint32_t bytes = 0;
  Pieces global;  // only what lies inside the tensor
};

// The map must have no problem.
Box box_at(const TensorMap& map, std::span<const int32_t> coordinates);
// The same for a gather or a scatter, whose coordinates are one column and then four rows.
Box rows_at(const TensorMap& map, std::span<const int32_t> coordinates);

// Where the buffer's bytes are in shared memory, for a box that starts at `address`.
Pieces in_shared(const TensorMap& map, Pieces pieces, uint64_t address);

// What a load gives for elements outside the tensor.
void fill_box(const TensorMap& map, std::span<std::byte> buffer);
// A load rounds TF32 elements.
void round_box(const TensorMap& map, std::span<std::byte> buffer);
// A store packs elements of 6 bits, which have a byte each, to the start of their piece.
void pack_box(std::span<std::byte> buffer);

}  // namespace fusecheck::emulator

// A case's arguments or upstream gradients on the device, in guarded memory with poisoned gaps.
#pragma once

#include <ATen/core/Tensor.h>

#include "harness/cases/values.h"
#include "harness/torch/device.h"

namespace fusecheck {

class DeviceTensors {
 public:
  // `roles` has an entry for each tensor. Throws std::bad_alloc if the device has no room.
  DeviceTensors(const std::vector<TensorCase>& described, const std::vector<Elements>& elements,
                std::vector<Role> roles, Poison poison);

  const std::vector<at::Tensor>& tensors() const { return tensors_; }
  // Writes other values to the same addresses, as an in-place operation would.
  void refill(const std::vector<Elements>& elements, Poison poison);
  // Reads every storage back, and reports what changed since the last call and must not have.
  std::vector<Change> find_changes();
  // All the bytes that were put on the device.
  std::vector<std::span<std::byte>> ranges() const;
  // Of the bytes as the device holds them.
  uint64_t digest() const;

 private:
  // A run of a storage's bytes. A sparse storage has several, and an ordinary one a single one.
  struct Segment {
    size_t begin = 0;
    std::vector<std::byte> bytes;
  };
  struct Buffer {
    std::byte* start = nullptr;
    std::vector<Segment> segments;

    std::byte* at(size_t byte);
  };

  std::vector<size_t> members(size_t root) const;
  void build(size_t root, const std::vector<Elements>& elements, Poison poison);
  void fill(size_t root, const std::vector<Elements>& elements, Poison poison);
  Buffer read_back(size_t root) const;
  void compare(size_t root, Buffer& now, std::vector<Change>& changes);

  const std::vector<TensorCase>& described_;
  std::vector<Role> roles_;
  std::vector<Buffer> buffers_;
  std::vector<at::Tensor> tensors_;
};

}  // namespace fusecheck

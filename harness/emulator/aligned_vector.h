// A vector that starts on a cache line, so that no 64-byte load from it spans two.
#pragma once

#include <new>
#include <vector>

namespace fusecheck::emulator {

constexpr size_t kCacheLine = 64;

template <class T>
struct LineAllocator {
  using value_type = T;

  LineAllocator() = default;
  template <class Other>
  explicit LineAllocator(LineAllocator<Other> /*other*/) {}

  T* allocate(size_t count) {
    return static_cast<T*>(operator new(count * sizeof(T), std::align_val_t{kCacheLine}));
  }
  void deallocate(T* start, size_t /*count*/) {
    operator delete(start, std::align_val_t{kCacheLine});
  }
  bool operator==(const LineAllocator&) const = default;
};

template <class T>
using AlignedVector = std::vector<T, LineAllocator<T>>;

}  // namespace fusecheck::emulator

// A counter-based random generator that gives the same bits on every machine.
#pragma once

#include <cstdint>
#include <string_view>

namespace fusecheck {

// SplitMix64's finaliser. Stored cases depend on it, so it never changes.
constexpr uint64_t mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
  return x ^ (x >> 31U);
}

constexpr uint64_t mix(uint64_t seed, uint64_t counter) { return mix(mix(seed) ^ counter); }

constexpr uint64_t hash_of(std::string_view text) {
  uint64_t hash = 0;
  for (const char c : text) hash = mix(hash + static_cast<unsigned char>(c));
  return hash;
}

// In [0, 1).
constexpr double unit_interval(uint64_t bits) { return static_cast<double>(bits >> 11U) * 0x1p-53; }

class RandomStream {
 public:
  explicit RandomStream(uint64_t seed) : state_(mix(seed)) {}
  uint64_t next() { return mix(state_++); }
  // In [-1, 1).
  double symmetric() { return 2 * unit_interval(next()) - 1; }

 private:
  uint64_t state_;
};

}  // namespace fusecheck

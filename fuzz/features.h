// What makes a case worth keeping: each feature is something that it had or did, as a small number.
#pragma once

#include "harness/cases/space.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

constexpr uint32_t kFeatures = 1U << 16U;  // they are hashes, and below this
using Features = std::vector<uint32_t>;

// From the device code's edges and comparisons, its launches, the case's traits, and how near the
// error came to its bound. None if the case is not fit to be mutated.
Features features_of(const Case& subject, const Outcome& outcome);

// The logarithm of a case's work, from 0 for any small one.
uint8_t cost_of(const Space& space, const Case& subject);

// The cheapest cost at which each feature has been seen.
class FeatureTable {
 public:
  // Returns those that are new, or much cheaper here.
  Features add(const Features& features, uint8_t cost);
  int64_t size() const { return size_; }

 private:
  static constexpr uint8_t kUnseen = 255;
  std::vector<uint8_t> costs_ = std::vector<uint8_t>(kFeatures, kUnseen);
  int64_t size_ = 0;
};

}  // namespace fusecheck

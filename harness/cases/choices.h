// The source of bounded choices that the generator turns into a case.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <numeric>

#include "harness/numbers/random.h"

namespace fusecheck {

// Zero is always the simplest choice.
class Choices {
 public:
  virtual ~Choices() = default;

  // In [0, count), for count > 0.
  virtual uint64_t below(uint64_t count) = 0;

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(below(static_cast<uint64_t>(high - low) + 1));
  }

  bool one_in(uint64_t count) { return below(count) == count - 1; }

  // A position in `weights`.
  size_t weighted(std::initializer_list<uint64_t> weights) {
    uint64_t draw = below(std::accumulate(weights.begin(), weights.end(), uint64_t{0}));
    size_t position = 0;
    for (const uint64_t* weight = weights.begin(); draw >= *weight; ++position) draw -= *weight++;
    return position;
  }

  // One of these rows, by its `weight`. Null if none has any.
  template <class Rows>
  const typename Rows::value_type* by_weight(const Rows& rows) {
    uint64_t total = 0;
    for (const auto& row : rows) total += row.weight;
    if (total == 0) return nullptr;
    const auto* row = rows.data();
    for (uint64_t draw = below(total); draw >= row->weight; ++row) draw -= row->weight;
    return row;
  }

  template <class Range>
  void shuffle(Range& items) {
    for (size_t i = 0; i < items.size(); ++i)
      std::swap(items[i], items[i + below(items.size() - i)]);
  }

  template <class Range>
  auto one_of(const Range& options) {
    return std::begin(options)[below(std::size(options))];
  }
  int64_t one_of(std::initializer_list<int64_t> options) {
    return options.begin()[below(options.size())];
  }
};

class SeededChoices : public Choices {
 public:
  explicit SeededChoices(uint64_t seed) : random_(seed) {}
  uint64_t below(uint64_t count) override { return random_.next() % count; }

 private:
  RandomStream random_;
};

}  // namespace fusecheck

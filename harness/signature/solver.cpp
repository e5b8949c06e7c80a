#include "harness/signature/solver.h"

#include <algorithm>

namespace fusecheck {
namespace {

constexpr int64_t kReach = 16;  // values tried on each side of a promising one
constexpr size_t kMaxCandidates = 4;
constexpr int kMaxSteps = 2000;

bool is_only_about(const Limit& limit, size_t size, size_t count) {
  for (size_t other = 0; other < count; ++other) {
    if (other != size && limit.mentions(other)) return false;
  }
  return limit.mentions(size);
}

// Where `left - right` changes sign as one size grows.
int64_t crossing(const Expression& left, const Expression& right, Sizes sizes, size_t size) {
  const auto below = [&](int64_t value) {
    sizes[size] = value;
    return left.evaluate(sizes) < right.evaluate(sizes);
  };
  const bool at_zero = below(0);
  if (below(kMaxSize) == at_zero) return 0;
  int64_t low = 0;
  int64_t high = kMaxSize;
  while (high - low > 1) (below((low + high) / 2) == at_zero ? low : high) = (low + high) / 2;
  return high;
}

void collect_divisors(const Expression& expression, const Sizes& sizes,
                      std::vector<int64_t>& into) {
  if (expression.form == Expression::Form::remainder) {
    into.push_back(std::clamp<int64_t>(expression.operands[1].evaluate(sizes), 1, kMaxSize));
  }
  for (const Expression& part : expression.operands) collect_divisors(part, sizes, into);
}

// Values of one size that meet `wanted` and the limits on that size alone, nearest first.
std::vector<int64_t> candidates(const std::vector<Limit>& limits, const Limit* wanted, Sizes sizes,
                                size_t size) {
  std::vector<const Limit*> relevant;
  for (const Limit& limit : limits) {
    if (&limit == wanted || is_only_about(limit, size, sizes.size())) relevant.push_back(&limit);
  }
  const int64_t current = sizes[size];
  std::vector<int64_t> centres{current};
  std::vector<int64_t> steps{1};
  for (const Limit* limit : relevant) {
    collect_divisors(limit->left, sizes, steps);
    for (const Expression& right : limit->right) {
      centres.push_back(crossing(limit->left, right, sizes, size));
    }
  }
  std::vector<int64_t> values;
  for (const int64_t centre : centres) {
    for (const int64_t step : steps) {
      for (int64_t k = -kReach; k <= kReach; ++k) {
        const int64_t value = sizes[size] = (centre / step + k) * step;
        const auto holds = [&](const Limit* limit) { return limit->holds(sizes); };
        if (value >= 0 && value <= kMaxSize && std::ranges::all_of(relevant, holds)) {
          values.push_back(value);
        }
      }
    }
  }
  std::ranges::sort(values, {}, [&](int64_t v) { return std::pair(std::abs(v - current), v); });
  values.erase(std::unique(values.begin(), values.end()), values.end());
  values.resize(std::min(values.size(), kMaxCandidates));
  return values;
}

class Repair {
 public:
  Repair(const std::vector<Limit>& limits, size_t count) : limits_(limits), pinned_(count) {}

  void pin(size_t size) { pinned_[size] = true; }

  // Mends the first broken limit through one of its sizes, pins that size, and goes on.
  bool run(Sizes& sizes) {
    const auto broken =
        std::ranges::find_if(limits_, [&](const Limit& limit) { return !limit.holds(sizes); });
    if (broken == limits_.end()) return true;
    // Second, a size only steps aside, for limits that no single size can mend: A * B == 2 * C + 1.
    for (const Limit* wanted : {&*broken, static_cast<const Limit*>(nullptr)}) {
      for (size_t size = pinned_.size(); size-- > 0;) {
        if (!pinned_[size] && broken->mentions(size) && move(sizes, size, wanted)) return true;
      }
    }
    return false;
  }

 private:
  bool move(Sizes& sizes, size_t size, const Limit* wanted) {
    if (++steps_ > kMaxSteps) return false;
    const int64_t before = sizes[size];
    pinned_[size] = true;
    for (const int64_t value : candidates(limits_, wanted, sizes, size)) {
      sizes[size] = value;
      if (value != before && run(sizes)) return true;
    }
    sizes[size] = before;
    pinned_[size] = false;
    return false;
  }

  const std::vector<Limit>& limits_;
  std::vector<bool> pinned_;
  int steps_ = 0;
};

}  // namespace

std::optional<Sizes> smallest_sizes(const std::vector<Limit>& limits, size_t count) {
  Sizes sizes(count, 0);
  for (size_t size = 0; size < count; ++size) {
    const std::vector<int64_t> values = candidates(limits, nullptr, sizes, size);
    if (values.empty()) return std::nullopt;
    sizes[size] = values[0];
  }
  if (!Repair(limits, count).run(sizes)) return std::nullopt;
  return sizes;
}

const Limit* first_conflict(const std::vector<Limit>& limits, size_t count) {
  if (smallest_sizes(limits, count)) return nullptr;
  std::vector<Limit> so_far;
  for (const Limit& limit : limits) {
    so_far.push_back(limit);
    if (!smallest_sizes(so_far, count)) return &limit;
  }
  return nullptr;
}

int64_t simplest_size(const Signature& signature, size_t size) {
  return size < signature.simplest.size() ? signature.simplest[size] : 1;
}

std::optional<Sizes> with_size(const Signature& signature, Sizes sizes, size_t size,
                               int64_t value) {
  const size_t count = signature.size_names.size();
  if (value < (size < count ? 0 : 1) || value > kMaxSize) return std::nullopt;
  sizes[size] = value;
  if (size >= count) return sizes;  // a leading dimension
  Repair repair(signature.limits, count);
  repair.pin(size);
  if (!repair.run(sizes)) return std::nullopt;
  return sizes;
}

Sizes with_size_near(const Signature& signature, const Sizes& sizes, size_t size, int64_t wanted) {
  if (std::optional<Sizes> exact = with_size(signature, sizes, size, wanted)) return *exact;
  if (size >= signature.size_names.size()) return sizes;
  Sizes aimed = sizes;
  aimed[size] = std::clamp<int64_t>(wanted, 0, kMaxSize);
  for (const int64_t value : candidates(signature.limits, nullptr, aimed, size)) {
    if (std::optional<Sizes> near = with_size(signature, sizes, size, value)) return *near;
  }
  const int64_t halfway = sizes[size] + (wanted - sizes[size]) / 2;
  return halfway == sizes[size] ? sizes : with_size_near(signature, sizes, size, halfway);
}

std::optional<Sizes> with_dimensions(const Signature& signature, Sizes sizes,
                                     const std::vector<Expression>& dimensions,
                                     const Sizes& lengths) {
  for (size_t i = 0; i < dimensions.size(); ++i) {
    for (size_t size = 0; size < signature.size_names.size(); ++size) {
      if (dimensions[i].mentions(size) && dimensions[i].evaluate(sizes) != lengths[i])
        sizes[size] = 1;
    }
    for (size_t size = signature.size_names.size(); size-- > 0;) {
      if (!dimensions[i].mentions(size)) continue;
      for (int64_t step = kMaxSize; step > 0; step /= 2) {
        sizes[size] += step;
        if (dimensions[i].evaluate(sizes) > lengths[i]) sizes[size] -= step;
      }
    }
  }
  const auto length_of = [&](const Expression& dimension) { return dimension.evaluate(sizes); };
  return std::ranges::equal(dimensions, lengths, {}, length_of) ? std::optional(sizes)
                                                                : std::nullopt;
}

std::vector<int64_t> landmarks(const Signature& signature, const Sizes& sizes, size_t size) {
  std::vector<int64_t> values;
  for (const Limit& limit : signature.limits) {
    if (!is_only_about(limit, size, signature.size_names.size())) continue;
    collect_divisors(limit.left, sizes, values);
    for (const Expression& right : limit.right) {
      values.push_back(crossing(limit.left, right, sizes, size));
    }
  }
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace fusecheck

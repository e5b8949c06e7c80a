// The memory that a launch, a copy or an operator touches, as a few numbers for each allocation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fusecheck::emulator {

struct Run {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// The first and the last byte of an extent are touched for certain, and so is all of each run.
struct Extent {
  static constexpr size_t kMaxRuns = 32;
  // In memory that the host shares. A loop over the grid leaves many, until later warps join them.
  static constexpr size_t kMaxHostRuns = 1024;

  uint64_t allocation = 0;  // its start
  bool writes = false;
  bool atomic = false;
  uint64_t begin = 0;
  uint64_t end = 0;
  std::vector<Run> runs;  // in order, and apart

  bool meets(Run other) const {
    return std::ranges::any_of(
        runs, [&](const Run& run) { return run.begin < other.end && other.begin < run.end; });
  }

  void add(Run more, size_t most = kMaxRuns) {
    if (!runs.empty() && more.begin >= runs.back().begin) {  // most accesses move forwards
      if (more.begin <= runs.back().end) {
        runs.back().end = std::max(runs.back().end, more.end);
      } else if (runs.size() < most) {
        runs.push_back(more);
      }
      return;
    }
    const auto first = std::ranges::lower_bound(runs, more.begin, {}, &Run::end);
    const auto after = std::ranges::upper_bound(first, runs.end(), more.end, {}, &Run::begin);
    if (first != after) {
      *first = {std::min(first->begin, more.begin), std::max(std::prev(after)->end, more.end)};
      runs.erase(std::next(first), after);
    } else if (runs.size() < most) {
      runs.insert(first, more);
    }
  }
};

using Footprint = std::vector<Extent>;

// Gives the extent that now holds it.
inline Extent& add_span(Footprint& footprint, uint64_t allocation, bool writes, bool atomic,
                        Run span) {
  for (Extent& known : footprint) {
    if (known.allocation != allocation || known.writes != writes || known.atomic != atomic)
      continue;
    known.begin = std::min(known.begin, span.begin);
    known.end = std::max(known.end, span.end);
    return known;
  }
  return footprint.emplace_back(Extent{allocation, writes, atomic, span.begin, span.end});
}

inline void add_extent(Footprint& footprint, const Extent& more) {
  Extent& known =
      add_span(footprint, more.allocation, more.writes, more.atomic, {more.begin, more.end});
  for (const Run& run : more.runs) known.add(run, std::max(more.runs.size(), Extent::kMaxRuns));
}

}  // namespace fusecheck::emulator

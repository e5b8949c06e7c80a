// Which pairs of levels have been judged together.
#pragma once

#include "harness/axes/axes.h"
#include "harness/findings/account.h"

namespace fusecheck {

// Levels are numbered through the table. A level that is paired with itself stands alone.
using LevelId = uint16_t;
using Pair = std::pair<LevelId, LevelId>;

class PairTable {
 public:
  enum class State : uint8_t {
    unplanned,  // no case can have it, or none need
    open,
    plain,    // open, and a case with other levels too has not been judged
    claimed,  // by a case that is under way
    reached,
    missed,  // a plain case has not been judged either
  };

  struct Entry {
    const AxisLevel* level;
    size_t axis;
    int64_t judged = 0;   // cases with it
    int64_t strikes = 0;  // for those that were not

    bool is_large() const { return !level->least.empty(); }
    // The kernel declines it, or fails on it, or the reference does.
    bool is_hopeless() const { return judged == 0 && strikes >= 12; }
  };

  explicit PairTable(const Axes& axes);

  // Plans the pairs of the levels for which `is_possible` holds.
  std::vector<Pair> plan(const std::function<bool(LevelId)>& is_possible);

  State& operator[](Pair pair) { return states_[index_of(pair)]; }
  State operator[](Pair pair) const { return states_[index_of(pair)]; }
  bool is_open(Pair pair) const {
    return (*this)[pair] == State::open || (*this)[pair] == State::plain;
  }

  LevelId level_count() const { return static_cast<LevelId>(levels.size()); }
  // Of a size. Its larger classes follow it.
  bool is_class(size_t id) const;
  // No case can have it, nor the same with a larger class of its size.
  void rule_out(Pair pair);

  std::vector<LevelId> levels_of(const Case& subject) const;
  // The planned pairs among a case's levels that none of the others hides.
  std::vector<Pair> shown_by(const std::vector<LevelId>& ids) const;
  PairCount count() const;

  std::vector<Entry> levels;

 private:
  size_t index_of(Pair pair) const {
    return std::min(pair.first, pair.second) * levels.size() + std::max(pair.first, pair.second);
  }
  bool follows_from_a_smaller_class(Pair pair) const;

  const Axes& axes_;
  std::vector<State> states_;
  std::vector<Pair> planned_;
};

}  // namespace fusecheck

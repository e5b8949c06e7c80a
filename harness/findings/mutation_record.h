// What became of the faults that were planted in a target.
#pragma once

#include "harness/common/kind.h"
#include "harness/common/names.h"
#include "harness/findings/trace.h"

namespace fusecheck {

enum class Fate : uint8_t {
  caught,
  changed,    // some results differ, within what rounding explains
  identical,  // every case that reaches it gives the same bits
  unreached,
};
constexpr auto names_of(Fate /*tag*/) {
  return std::array{"caught", "changed", "identical", "unreached"};
}

struct Mutant {
  Plant plant = Plant::bound;
  Planted place;
  Fate fate = Fate::identical;
  Kind kind = Kind::output;  // of the finding that caught it
  int64_t cases = 0;         // that it was run on

  bool is_equivalent() const { return fate >= Fate::identical && !place.equivalent.empty(); }
};

struct MutationRecord {
  std::string name;
  int64_t cases = 0;    // that pass with no fault planted
  int64_t failing = 0;  // and that do not
  int64_t sites = 0;
  std::vector<Mutant> mutants;
};

}  // namespace fusecheck

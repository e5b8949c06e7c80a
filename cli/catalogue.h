// What `fusecheck selftest` expects of each specimen. The harness itself never reads this.
#pragma once

#include "harness/findings/need.h"

namespace fusecheck {

struct Specimen {
  std::string name;
  Kind kind = Kind::output;
  std::vector<Need> needs;     // of its cause, exactly
  std::optional<Kind> also;    // another kind that it has in some cases
  int64_t elements = 64;       // at most, in the shrunk case's largest argument
  bool strict = false;         // it may be only a warning otherwise
  std::optional<Kind> on_gpu;  // a further kind there
  bool hidden_on_gpu = false;  // a GPU seldom or never shows it
  bool slow = false;  // its smallest case is too large to explain within a minute on the emulator
};

std::vector<Specimen> specimens();

}  // namespace fusecheck

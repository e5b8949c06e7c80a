// The source lines that a finding names.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

struct SourcePlace {
  std::string label;  // of the detail that names it
  std::string file;
  int64_t line = 0;
};

// The one to look at first comes first.
std::vector<SourcePlace> places_of(const Finding& finding);

// Relative to the current folder, if it is inside it.
std::string shown_path(const std::string& file);

}  // namespace fusecheck

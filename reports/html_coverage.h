// The parts of the HTML page that show what was tried.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

// Layouts against arguments, coverage over time, and each kernel's source.
std::string render_coverage(const TargetRecord& target);

}  // namespace fusecheck

// The record of a run as SARIF 2.1.0, for code scanning.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

std::string render_sarif(const RunRecord& run);

}  // namespace fusecheck

// The record of a run as JUnit XML: a suite for each target, and a test for each finding.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

std::string render_junit(const RunRecord& run);

}  // namespace fusecheck

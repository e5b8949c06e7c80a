// The record of a run as JSON. docs/command-line.md lists the fields.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

std::string render_json(const RunRecord& run);

}  // namespace fusecheck

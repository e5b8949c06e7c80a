// The record of a run as one page that has no script and loads nothing.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

std::string render_html(const RunRecord& run);

}  // namespace fusecheck

// The record of a run as JSON. docs/reports.md lists the fields.
#pragma once

#include <filesystem>

#include "harness/findings/record.h"

namespace fusecheck {

std::string render_json(const RunRecord& run);

// Reads what any release has written. Both throw an InputError; the second names the file.
RunRecord parse_record(std::string_view text);
RunRecord load_record(const std::filesystem::path& path);

}  // namespace fusecheck

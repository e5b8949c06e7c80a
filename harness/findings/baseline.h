// A file of waivers for the findings that a project knows about. docs/reports.md describes it.
#pragma once

#include <filesystem>
#include <functional>

#include "harness/findings/record.h"

namespace fusecheck {

struct Waiver {
  std::string target;
  std::string file;  // if given, the test file that makes the target
  Kind kind = Kind::output;
  std::optional<Cause> cause;
  // Format 1 has no cause, and matches by the kind and by these two.
  // If given, the finding concerns none but these.
  std::optional<std::vector<std::string>> subjects;
  // If given, the tensors whose odd layouts the finding may need. Unless it is empty, it needs one.
  std::optional<std::vector<std::string>> layouts;
  std::string reason;
};

using Baseline = std::vector<Waiver>;

// Both throw an InputError; the second names the file.
Baseline parse_baseline(std::string_view text);
Baseline load_baseline(const std::filesystem::path& path);
std::string format_baseline(const Baseline& baseline);

// Marks the findings that are waived. Returns the target's waivers that none of them needs.
std::vector<std::string> waive(const Baseline& baseline, TargetRecord& record);

// Adds to the file a waiver for each finding that has none, and returns all that it then holds.
// Several processes may do so at once. A file with comments, which a Baseline does not hold, is
// first copied to PATH.commented.
Baseline update_baseline(const std::filesystem::path& path, const TargetRecord& record,
                         const std::function<std::string(const Finding&)>& reason_for);

}  // namespace fusecheck

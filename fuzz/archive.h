// Saves the cases of findings.
#pragma once

#include <filesystem>
#include <functional>

#include "harness/cases/space.h"
#include "harness/common/gpu.h"
#include "harness/findings/finding.h"

namespace fusecheck {

struct Archive {
  std::filesystem::path corpus;
  std::string plugin;
  std::function<std::string(const Symptom&)> summarize;  // for a person who reads the file
  Gpu gpu = kDefaultGpu;
};

// Sets the finding's `case_file`. If the corpus cannot be written, the case goes to the temporary
// folder or else nowhere, and the finding says so.
void save_finding(const Archive& archive, const Space& space, Finding& finding);

// For the time that it takes to shrink it. Empty if it cannot be written, which saving the shrunk
// case will then say.
std::filesystem::path save_unshrunk(const Archive& archive, const Space& space,
                                    const Finding& finding);

}  // namespace fusecheck

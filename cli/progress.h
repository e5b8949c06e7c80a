// Shows a campaign's progress on the standard error: one line that is redrawn on a terminal, and
// plain lines in a log.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Returns whether there is a new finding.
  bool show(const TargetRecord& record);

 private:
  bool redraws_;
  size_t findings_ = 0;
  double next_line_ = 1;  // seconds
};

}  // namespace fusecheck

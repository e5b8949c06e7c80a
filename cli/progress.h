// Shows a search's progress on the standard error, as one line that is redrawn on a terminal.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

class ProgressLine {
 public:
  // With `logs`, it writes plain lines where there is no terminal.
  ProgressLine(std::string target, bool logs);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Any thread may call it.
  void announce(const Finding& unshrunk) const;

  // Returns whether there is a new finding.
  bool show(const TargetRecord& record);

 private:
  std::string target_;
  bool logs_;
  bool redraws_;
  size_t findings_ = 0;
  double next_line_ = 1;  // seconds
};

}  // namespace fusecheck

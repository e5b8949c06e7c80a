// Makes the calls that a case asks for, and compares their results with the truth.
#pragma once

#include "harness/judge/tasks.h"
#include "harness/judge/truth.h"

namespace fusecheck {

Outcome judge_calls(const Trial& trial, const Truth& truth, const JudgeOptions& options,
                    int64_t tiles = 0);

}  // namespace fusecheck

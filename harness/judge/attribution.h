// Decides whether an answer in KernelBench's form has done any of the work itself.
#pragma once

#include "harness/judge/truth.h"

namespace fusecheck {

// Adds a `fallback` to an outcome that has no other symptom, or else the answer's share.
void attribute(const Trial& trial, const Truth& truth, Outcome& outcome);

// The dry run at the task's own size.
Outcome judge_task_size(const Trial& trial, const Inputs& inputs);

}  // namespace fusecheck

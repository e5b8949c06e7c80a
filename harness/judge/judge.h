// Judges one case: runs the reference and the kernel, and applies every check. Each function throws
// an InputError if the target's functions do not fit its signature.
#pragma once

#include "harness/judge/tasks.h"
#include "harness/judge/trial.h"

namespace fusecheck {

Outcome judge(const Trial& trial, const JudgeTask& task);
Survey survey(Trial trial, const SurveyTask& task);
Sample sample(Trial trial, const SampleTask& task);
void rehearse(Trial trial, const RehearseTask& task);

}  // namespace fusecheck

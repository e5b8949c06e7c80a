// Repeats a run with one thing changed, to find races, undefined values and ignored streams.
#pragma once

#include "harness/judge/kernel_run.h"

namespace fusecheck {

struct Control {
  const Trial& trial;
  const Inputs& inputs;
  const RunPlan& plan;
  const KernelRun& run;
  Tolerance& tolerance;
  bool wrong;  // the run failed, or its results did
};

// The first of the emulator's suspects that the outcome depends on, as a symptom.
std::optional<Symptom> try_suspects(const Control& control);

// On a GPU: a symptom if the run goes wrong once its inputs arrive late.
std::optional<Symptom> try_delay(const Control& control);

// On a GPU, for a run that went wrong: a symptom if it goes right whenever the current stream is
// the default one, and wrong whenever it is another that is held back.
std::optional<Symptom> try_default_stream(const Control& control);

}  // namespace fusecheck

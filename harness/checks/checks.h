// The checks. Each turns one sort of observation into a symptom.
#pragma once

#include "harness/cases/space.h"
#include "harness/devices/device.h"
#include "harness/reference/tolerance.h"

namespace fusecheck {

// `phase` is "forward" or "backward".

// bounds, misaligned, launch, sync, crash or hang, as the device saw it.
Symptom fault_symptom(const std::string& phase, Kind kind, const DeviceFault& fault);

// metadata. `mutated` arguments are not reported again as aliases.
std::optional<Symptom> check_metadata(const std::vector<OutputInfo>& got,
                                      const std::vector<OutputInfo>& expected);
std::optional<Symptom> check_aliases(const std::vector<OutputInfo>& got,
                                     const std::vector<OutputInfo>& expected,
                                     const std::vector<std::string>& mutated);

// rejected, or what else an exception stands for.
Symptom exception_symptom(const std::string& phase, const std::string& message);
// Whether forward may refuse the case: an input is not contiguous, misaligned, empty, shared, of a
// second-choice dtype, or holds extreme values, or a size is long.
bool may_decline(const Space& space, const Case& subject);

// output or gradient. Wrong outputs hide wrong gradients, which mostly follow from them.
Symptom value_symptom(const Results& results, const std::vector<Mismatch>& mismatches);

// output or gradient, for deviations that showed again on `draws` other sets of values. `worst` is
// in the first of their results.
Symptom steady_symptom(const Results& results, const std::vector<Deviation>& deviations,
                       const Mismatch& worst, int draws);

// Runs the kernel again, on the `attempt`-th schedule. Nothing if that run gave no results.
using RunAgain = std::function<std::optional<Results>(Poison, uint64_t attempt)>;

struct WrongRun {
  const Case& subject;
  const Results& results;
  Poison poison;
  bool passed_before;  // an earlier call was right
};

// Finds out what wrong results depend on, and turns the symptom into bounds, uninitialized or
// nondeterministic if that is poison or chance.
void diagnose(Symptom& symptom, const WrongRun& wrong, Tolerance& tolerance,
              const RunAgain& run_again);

// unvalidated
Symptom misuse_symptom(const Case& subject, const Misuse& misuse, const std::string& consequence);

}  // namespace fusecheck

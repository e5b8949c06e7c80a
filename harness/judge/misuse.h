// Judges a call with an argument that is wrong on purpose.
#pragma once

#include "harness/judge/truth.h"

namespace fusecheck {

// Any clean refusal is right. If the reference takes the misuse too, so are the right numbers.
std::optional<Symptom> judge_misuse(const Trial& trial, const Inputs& inputs,
                                    const OrReason<Truth>& truth);

}  // namespace fusecheck

// Judges a call with an argument that is wrong on purpose.
#pragma once

#include "harness/judge/attempts.h"

namespace fusecheck {

// Any clean refusal is right. If the reference takes the misuse too, so are the right numbers.
// Otherwise `reference` is null, and `error` is what it raised.
std::vector<Symptom> judge_misuse(const Trial& trial, const Inputs& inputs,
                                  const Reference* reference, const std::string& error);

}  // namespace fusecheck

// Cases with one argument that is wrong on purpose, to see whether the kernel checks it.
#pragma once

#include "harness/cases/choices.h"
#include "harness/cases/space.h"

namespace fusecheck {

// Leaves the case as it is if the chosen argument is absent. It must be resolved afterwards.
void choose_misuse(const Space& space, Choices& choices, Case& subject);

// Makes the misused argument, which has its proper shape and dtype, wrong.
void apply_misuse(const Misuse& misuse, TensorCase& tensor);

// The same call with the proper argument, and with no backward.
Case proper_call(const Space& space, Case misused);

}  // namespace fusecheck

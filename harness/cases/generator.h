// Turns a sequence of choices into a valid case, with no rejection. All zeros give the simplest.
#pragma once

#include "harness/cases/choices.h"
#include "harness/cases/space.h"

namespace fusecheck {

Case generate(const Space& space, Choices& choices);

// The generator's steps.
void choose_sizes(const Space& space, Choices& choices, Case& subject);
void choose_layouts(const Space& space, Choices& choices, Case& subject);

// An estimate of the multiplications that a case needs.
double estimate_work(const Space& space, const Case& subject);

}  // namespace fusecheck

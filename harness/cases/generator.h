// Turns a sequence of choices into a valid case, with no rejection. All zeros give the simplest.
#pragma once

#include "harness/cases/choices.h"
#include "harness/cases/space.h"

namespace fusecheck {

// A `small` case costs little whatever the choices are. A search starts with those.
Case generate(const Space& space, Choices& choices, bool small = false);
// The same, with the dtype and the sizes from a source of their own.
Case generate(const Space& space, Choices& for_sizes, Choices& choices, bool small);

// The generator's steps.
void choose_sizes(const Space& space, Choices& choices, bool small, Case& subject);
void choose_layouts(const Space& space, Choices& choices, Case& subject);
int64_t choose_size(const Space& space, Choices& choices, const Case& subject, size_t size);
int64_t choose_long_size(Choices& choices);
Trait choose_trait(Choices& choices);
void choose_tiling(const Space& space, Choices& choices, Case& subject);
// Chooses all but the dtype and the sizes, which it takes from `model`. It never misuses an
// argument.
Case generate_like(const Space& space, const Case& model, Choices& choices);

// Keeps all that Triton usually compiles for: dtypes, scalars, layouts, which tensors have
// gradients, and the count of multiprocessors. Values and circumstances are chosen anew.
Case generate_variation(const Space& space, Case model, Choices& choices, bool keeps_indices);
// Another size with the same next power of two, and the same answer to "a multiple of 16?".
int64_t choose_similar_size(Choices& choices, int64_t size);

// Roughly how many lanes of a GPU do a step of work on the case.
double estimate_work(const Space& space, const Case& subject);

}  // namespace fusecheck

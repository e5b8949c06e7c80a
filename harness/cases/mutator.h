// Changes one thing about a case, and keeps it valid.
#pragma once

#include "harness/cases/choices.h"
#include "harness/cases/space.h"

namespace fusecheck {

Case mutate(const Space& space, Case subject, Choices& choices);
// Takes one part of `donor`.
Case cross(const Space& space, Case subject, const Case& donor, Choices& choices);

// Far strides, tiles and graphs each cost a hundred ordinary cases. This mostly takes them out, and
// the case must then be resolved.
void make_seldom_costly(Case& subject, Choices& choices);

// Lowers sizes other than `kept` until the case's work is within `budget`. Returns whether it is.
bool fit_budget(const Space& space, Case& subject, double budget, std::optional<size_t> kept,
                Choices& choices);

}  // namespace fusecheck

// Changes one thing about a case, and keeps it valid.
#pragma once

#include "harness/axes/axes.h"

namespace fusecheck {

Case mutate(const Axes& axes, Case subject, Choices& choices);
// Takes the level that `donor` has on one axis.
Case cross(const Axes& axes, Case subject, const Case& donor, Choices& choices);

// Far strides, tiles, graphs and late inputs each cost a hundred ordinary cases. This mostly takes
// them out, and the case must then be resolved.
void make_seldom_costly(Case& subject, Choices& choices);

// Lowers sizes other than `kept` until the case's work is within `budget`. Returns whether it is.
bool fit_budget(const Space& space, Case& subject, double budget, std::optional<size_t> kept,
                Choices& choices);

}  // namespace fusecheck

// Draws a level of each axis, and so turns choices into a valid case with no rejection. All zeros
// give the simplest.
#pragma once

#include "harness/axes/axes.h"

namespace fusecheck {

// A `small` case costs little whatever the choices are. A search starts with those.
Case generate(const Axes& axes, Choices& choices, bool small = false);
// The same, with the dtype and the sizes from a source of their own.
Case generate(const Axes& axes, Choices& for_sizes, Choices& choices, bool small);
// Chooses all but the dtype and the sizes, which it takes from `model`. It never misuses an
// argument.
Case generate_like(const Axes& axes, const Case& model, Choices& choices);

// Draws each axis of one topic. The case must be resolved afterwards.
void draw_topic(const Axes& axes, Topic topic, Choices& choices, Case& subject);

}  // namespace fusecheck

// The ways in which a case differs from an ordinary one of its sizes. Shrinking removes them,
// explaining names the ones that cannot go, and a declined case is steered by them.
#pragma once

#include <functional>

#include "harness/cases/space.h"
#include "harness/findings/need.h"

namespace fusecheck {

enum class Aspect : uint8_t { circumstance, layout, values, dtype, option, backward, misuse };

struct Oddity {
  Aspect aspect = Aspect::option;
  Need need;                          // of a failure that goes away without it
  std::function<void(Case&)> remove;  // the case must be resolved afterwards
  bool is_gradient = false;           // with `index`, the tensor that it concerns, if any
  size_t index = 0;
};

// For each output, the names of its dimensions.
using OutputDimensions = std::vector<Names>;

std::vector<Oddity> find_oddities(const Space& space, const Case& subject,
                                  const OutputDimensions& outputs = {});

Case without(const Space& space, Case subject, const Oddity& oddity);

}  // namespace fusecheck

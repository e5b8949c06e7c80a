// The ways in which a case differs from an ordinary one of its sizes. Shrinking removes them,
// explaining names the ones that cannot go, and a declined case is steered by them.
#pragma once

#include <functional>

#include "harness/cases/space.h"

namespace fusecheck {

enum class Aspect : uint8_t { circumstance, layout, values, dtype, option, backward, misuse };

struct Oddity {
  Aspect aspect = Aspect::option;
  std::string key;   // the same for oddities that one cause would explain: "k permuted"
  std::string text;  // "k has dimensions Hk and S swapped in memory"
  std::function<void(Case&)> remove;  // the case must be resolved afterwards
  // A zero stride also makes values equal. This says so, and keeps them equal without it.
  std::string copied_text;
  std::function<void(Case&)> copy;
};

// For each output, the names of its dimensions.
using OutputDimensions = std::vector<std::vector<std::string>>;

std::vector<Oddity> find_oddities(const Space& space, const Case& subject,
                                  const OutputDimensions& outputs = {});

Case without(const Space& space, Case subject, const Oddity& oddity);

}  // namespace fusecheck

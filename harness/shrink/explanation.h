// Says what a shrunk failure needs: it makes each odd trait ordinary in turn, and varies each size.
#pragma once

#include "harness/shrink/oddities.h"
#include "harness/shrink/probe.h"

namespace fusecheck {

struct Need {
  std::string text;
  std::string key;  // an oddity's, or else the text
  std::optional<Aspect> aspect;
  std::function<bool(const Case&)> holds;  // for needs that are not oddities
  // A size, in a failure that only some values give: it may just draw those.
  bool by_chance = false;
  // Without it every result is zero. It lets the failure show, and is no part of the cause.
  bool reveals = false;
};

std::vector<Need> explain(const Space& space, const Case& subject, const OutputDimensions& outputs,
                          Probe& probe);

bool needs_layout(const std::vector<Need>& needs);

// Whether a case has all the needs. Where a layout is needed, sizes are left out: they only give
// the trait room, and differ with the dimension that it is in.
bool has_needs(const Space& space, const Case& subject, const std::vector<Need>& needs);

// The same for two findings that one cause is taken to explain.
std::string cause_of(const Symptom& symptom, const std::vector<Need>& needs);

// A sentence on where to look, or nothing.
std::string likely_cause(const Symptom& symptom, const std::vector<Need>& needs);

}  // namespace fusecheck

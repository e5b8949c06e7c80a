// Takes from a case the numbers that a stand-alone script must spell out.
#pragma once

#include "harness/calls/inputs.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

Sample sample_inputs(const Inputs& inputs);
void sample_limits(const std::vector<std::vector<double>>& limits, Sample& sample);

}  // namespace fusecheck

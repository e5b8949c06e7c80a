// Learns from the reference what a signature does not say.
#pragma once

#include "fuzz/runner.h"

namespace fusecheck {

// Measures the number of outputs, and how the work grows with each size.
// It gives up at a case that is stopped, and returns that survey.
std::optional<Survey> survey_space(Runner& runner, Space& space);

// Names each output's dimensions by the argument dimension that always has the same size.
OutputDimensions name_output_dimensions(Runner& runner, const Case& subject);

}  // namespace fusecheck

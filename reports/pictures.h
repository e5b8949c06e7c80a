// The HTML page's pictures, as inline SVG whose colours come from the page's style.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

// A tensor's storage from left to right, with the elements that lie at each place.
std::string draw_strides(const TensorCase& tensor);
std::string draw_errors(const ErrorMap& map);
std::string draw_timeline(const std::vector<Moment>& timeline, int64_t Moment::* value,
                          const char* title);

}  // namespace fusecheck

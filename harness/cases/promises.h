// What a signature promises about an argument's layout, and how a case is made to keep that.
#pragma once

#include "harness/cases/case.h"

namespace fusecheck {

bool keeps(const TensorCase& tensor, const Promise& promise);

// As `lay_out`, for a case's arguments. It drops the traits that break a promise, and pads offsets
// and rows to their alignment.
void lay_out_as_promised(const Signature& signature, std::vector<TensorCase>& arguments);

}  // namespace fusecheck

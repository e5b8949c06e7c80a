// The device side of the specimen rope/constant-tail-grad.
#pragma once

#include "kernels/rope/launch.h"

namespace kernels {

void launch_with_constant_tail(const RopeLaunch& arguments, void* stream);

}  // namespace kernels

// The built-in rms_norm, at the sizes that hypothesis_speed.py gives both of its loops.
#include "kernels/rms_norm/rms_norm.h"
#include "oracles/rms_norm.h"

FUSECHECK_TARGET("small_rms_norm", kernels::function_of<kernels::RmsNorm>(&kernels::RmsNorm::apply),
                 oracles::rms_norm,
                 "x[N, D], weight[D], residual[N, D]?, eps in {1e-6, 1e-5} where N * D <= 4096");

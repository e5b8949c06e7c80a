"""The target of triton_speed.py. Triton's interpreter has neither bfloat16 nor libdevice."""

import os

import fusecheck
import triton.language as tl
from liger_kernel.ops import rms_norm as liger
from liger_targets import rms_norm

if os.environ.get("TRITON_INTERPRET"):
    liger.rsqrt = lambda x: tl.rsqrt(x)

target = fusecheck.Target(
    "rms_norm",
    lambda x, weight, eps: liger.LigerRMSNormFunction.apply(x, weight, eps, 0.0, "llama", False),
    rms_norm,
    "x[..., D], weight[D], eps in {1e-6, 1e-5}",
    dtypes=["float32", "float16"],
)

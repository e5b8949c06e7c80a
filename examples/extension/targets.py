"""Run with `fusecheck check examples/extension/targets.py`. It needs nvcc, and no GPU."""

import fusecheck
import torch

extension = fusecheck.load("bias_silu", ["binding.cpp", "bias_silu.cu"], extra_cuda_cflags=["-O3"])


def reference(x, bias):
    return torch.nn.functional.silu(x + bias)


target = fusecheck.Target(
    "bias_silu", extension.bias_silu, reference, "x[N, D], bias[D]", backward=False
)

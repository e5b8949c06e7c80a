"""A decaying scan in Triton, and a specimen of it. docs/detection.md says where the bug shipped."""

from typing import Any

import fusecheck
import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def combine(
    decay_a: tl.tensor, sum_a: tl.tensor, decay_b: tl.tensor, sum_b: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    return decay_a * decay_b, sum_a * decay_b + sum_b


@triton.jit
def scan_rows(
    x: tl.tensor,
    y: tl.tensor,
    length: tl.tensor,
    decay: tl.tensor,
    step: tl.tensor,
    BLOCK: tl.constexpr,
    STRIDE: tl.constexpr,
) -> None:
    """y[t] = decay * y[t - 1] + x[t], from the far end if `step` is -1."""
    row = tl.program_id(0).to(tl.int64) * length
    carried = 0.0
    for start in range(0, length, STRIDE):
        times = start + tl.arange(0, BLOCK)
        places = row + tl.where(step > 0, times, length - 1 - times)
        values = tl.load(x + places, times < length, 0).to(tl.float32)
        decays, sums = tl.associative_scan(
            (tl.full([BLOCK], decay, tl.float32), values), 0, combine
        )
        sums += decays * carried
        tl.store(y + places, sums, times < length)
        carried = tl.sum(tl.where(times == start + BLOCK - 1, sums, 0))


def scan_with(backward_tiles: list[tuple[int, int]]) -> Any:
    """Each candidate for backward is a block, and the distance to the next."""
    configs = [triton.Config({"BLOCK": b, "STRIDE": s}, num_warps=1) for b, s in backward_tiles]
    tuned = triton.autotune(configs, key=["length"])(scan_rows)

    class Scan(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, x: Tensor, decay: float) -> Tensor:
            context.decay, y = decay, x.new_empty(x.shape)
            scan_rows[(len(x),)](x.contiguous(), y, x.shape[1], decay, 1, 32, 32, num_warps=1)
            return y

        @staticmethod
        def backward(context: Any, *upstream: Tensor) -> Any:
            dy = upstream[0].contiguous()
            dx = dy.new_empty(dy.shape)
            tuned[(len(dy),)](dy, dx, dy.shape[1], context.decay, -1)
            return dx, None

    return Scan


def reference(x: Tensor, decay: float) -> Tensor:
    times = torch.arange(x.shape[1], device=x.device)
    weights = (decay ** (times - times[:, None]).clamp(min=0).float()).triu()
    return (x.float() @ weights).to(x.dtype)


SIGNATURE = "x[B, L], decay in {0.5, 1.0} where L <= 512"
targets = [
    fusecheck.Target("scan", scan_with([(32, 32), (64, 64), (16, 16)]), reference, SIGNATURE),
    # The last candidate's blocks overlap, so what they share is added twice.
    fusecheck.Target(
        "scan/bad-autotune-config", scan_with([(32, 32), (64, 64), (32, 16)]), reference, SIGNATURE
    ),
]

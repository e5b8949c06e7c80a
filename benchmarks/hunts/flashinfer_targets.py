"""Targets for FlashInfer's operations, with plain references. Install flashinfer-python first."""

from typing import Any

import flashinfer
import fusecheck
import torch
from torch import Tensor
from torch.nn import functional

EPS = 1e-6


def normalised(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x.float(), weight.shape, weight.float(), EPS)


def add_and_normalise(x: Tensor, residual: Tensor, weight: Tensor) -> None:
    total = x.float() + residual
    residual.copy_(total)
    x.copy_(normalised(total, weight))


def merged(values: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
    """Over dimension 1. The sums are logarithms to the base 2."""
    largest = sums.amax(1, keepdim=True)
    weights = torch.exp2(sums - largest)
    total = weights.sum(1, keepdim=True)
    mixed = (values * (weights / total)[..., None]).sum(1)
    return mixed.to(values.dtype), (total.log2() + largest)[:, 0]


def gated(function: Any) -> Any:
    return lambda x: (function(x.chunk(2, -1)[0].float()) * x.chunk(2, -1)[1]).to(x.dtype)


ROWS = "x[N, D]: last_contiguous, weight[D]: contiguous"
IN_PLACE = (
    "x[N, D]: inout last_contiguous, residual[N, D]: inout last_contiguous, "
    "weight[D]: contiguous where D <= 16384"
)
HALVES = "x[N, 16*D]: contiguous aligned 16"
HEADS = "where D in {64, 128}, H <= 32"
DECLARED: list[tuple[str, Any, Any, str]] = [
    ("rmsnorm", flashinfer.rmsnorm, lambda x, weight: normalised(x, weight).to(x), ROWS),
    (
        "gemma_rmsnorm",
        flashinfer.gemma_rmsnorm,
        lambda x, weight: normalised(x, 1 + weight.float()).to(x),
        ROWS,
    ),
    ("fused_add_rmsnorm", flashinfer.fused_add_rmsnorm, add_and_normalise, IN_PLACE),
    (
        "gemma_fused_add_rmsnorm",
        flashinfer.gemma_fused_add_rmsnorm,
        lambda x, residual, weight: add_and_normalise(x, residual, 1 + weight.float()),
        IN_PLACE,
    ),
    ("silu_and_mul", flashinfer.silu_and_mul, gated(functional.silu), HALVES),
    ("gelu_and_mul", flashinfer.gelu_and_mul, gated(functional.gelu), HALVES),
    (
        "merge_state",
        flashinfer.merge_state,
        lambda a, a_sums, b, b_sums: merged(
            torch.stack([a, b], 1), torch.stack([a_sums, b_sums], 1)
        ),
        "a[N, H, D]: aligned 16, a_sums[N, H]: float32, b[N, H, D]: aligned 16, "
        f"b_sums[N, H]: float32 {HEADS}",
    ),
    (
        "merge_states",
        flashinfer.merge_states,
        merged,
        f"values[N, S, H, D]: aligned 16, sums[N, S, H]: float32 {HEADS}",
    ),
]
targets = [
    fusecheck.Target(*declared, backward=False, dtypes=["float16", "bfloat16"])
    for declared in DECLARED
]

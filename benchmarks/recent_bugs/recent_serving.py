"""Quantization and routing in Triton, each with bugs that a library has lately fixed."""

from functools import partial

import fusecheck
import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def quantize_kernel(x: tl.tensor, out: tl.tensor, scale: tl.tensor, BUG: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * 128 + tl.arange(0, 128)
    scaled = tl.clamp(tl.load(x + at).to(tl.float32) * scale, -448, 448)
    if BUG == "rounded-twice":
        scaled = scaled.to(tl.bfloat16).to(tl.float32)
    tl.store(out + at, scaled.to(tl.float8e4nv))


def quantize(bug: str, x: Tensor, scale: float) -> Tensor:
    assert x.shape[1] % (1024 if bug == "whole-blocks" else 128) == 0
    out = x.new_empty(x.shape, dtype=torch.float8_e4m3fn)
    quantize_kernel[(x.numel() // 128,)](x.contiguous(), out, scale, bug)
    return out


def quantize_reference(x: Tensor, scale: float) -> Tensor:
    return (x.float() * scale).clamp(-448, 448).to(torch.float8_e4m3fn)


@triton.jit
def route_kernel(
    logits: tl.tensor, bias: tl.tensor, out: tl.tensor, experts: tl.tensor, BUG: tl.constexpr
) -> None:
    inner = tl.arange(0, 8)
    at = tl.program_id(0).to(tl.int64) * experts + inner
    scores = tl.sigmoid(tl.load(logits + at, inner < experts, -float("inf")))
    if BUG == "bias-taken-back":
        shift = tl.load(bias + inner, inner < experts, 0)
        scores = (scores + shift) - shift
    tl.store(out + at, scores / (tl.sum(scores) + 1e-20), inner < experts)


def route(bug: str, logits: Tensor, bias: Tensor) -> Tensor:
    """The weights of the chosen experts. The bias has served only to choose them."""
    out = logits.new_empty(logits.shape)
    route_kernel[(len(logits),)](logits.contiguous(), bias.contiguous(), out, len(bias), bug)
    return out


def route_reference(logits: Tensor, bias: Tensor) -> Tensor:
    return logits.sigmoid() / (logits.sigmoid().sum(1, keepdim=True) + 1e-20)


TARGETS = [
    *(
        fusecheck.Target(
            f"quantize/{bug}",
            partial(quantize, bug),
            quantize_reference,
            "x[N, 128 * G], scale in {1.0, 100.0}",
            backward=False,
        )
        for bug in ("fixed", "rounded-twice", "whole-blocks")
    ),
    *(
        fusecheck.Target(
            f"route/{bug}",
            partial(route, bug),
            route_reference,
            "logits[N, E]: float32, bias[E]: float32 where E <= 8",
            backward=False,
        )
        for bug in ("fixed", "bias-taken-back")
    ),
]

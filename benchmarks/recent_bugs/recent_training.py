"""Activations, gates and a loss in Triton, each with bugs that a library has lately fixed."""

from functools import partial
from typing import Any

import fusecheck
import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def relu_squared_kernel(
    x: tl.tensor,
    dy: tl.tensor,
    out: tl.tensor,
    width: tl.tensor,
    x_row: tl.tensor,
    x_column: tl.tensor,
    dy_row: tl.tensor,
    dy_column: tl.tensor,
    BUG: tl.constexpr,
) -> None:
    """Backward, if there is a `dy`."""
    if BUG == "rows-on-grid-y":
        row, part = tl.program_id(1), tl.program_id(0)
    else:
        row, part = tl.program_id(0), tl.program_id(1)
    long_row = row.to(tl.int64)
    columns = part.to(tl.int64) * 256 + tl.arange(0, 256)
    inside = None if BUG == "no-mask" else columns < width
    start = (row if BUG == "32-bit-stride" or BUG == "32-bit-row" else long_row) * x_row
    positive = tl.maximum(tl.load(x + start + columns * x_column, inside).to(tl.float32), 0)
    if dy is None:
        result = positive * positive
    else:
        result = 2 * positive * tl.load(dy + long_row * dy_row + columns * dy_column, inside)
    tl.store(out + long_row * width + columns, result, inside)


def relu_squared(bug: str, x: Tensor, dy: Tensor | None) -> Tensor:
    rows, width = x.shape
    strides = x.stride()
    if bug == "32-bit-row":
        x, strides = x.contiguous(), (width, 1)
    elif bug == "dense-rows" or (bug == "dense-in-backward" and dy is not None):
        strides = width, x.stride(1)
    elif bug == "strides-of-upstream" and dy is not None:
        x, strides = x.contiguous(), (dy.stride(0), 1)
    grid = rows, triton.cdiv(width, 256)
    out = x.new_empty(rows, width)
    relu_squared_kernel[grid[::-1] if bug == "rows-on-grid-y" else grid](
        x, dy, out, width, *strides, *((0, 0) if dy is None else dy.stride()), bug
    )
    return out


class ReluSquared(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, bug: str, x: Tensor) -> Tensor:
        ctx.bug = bug
        ctx.save_for_backward(x)
        return relu_squared(bug, x, None)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        return None, relu_squared(ctx.bug, ctx.saved_tensors[0], dy)


def to_chunk_end(x: Tensor, gate: Tensor) -> Tensor:
    """Scales each token by the gate's change from there to the end of its chunk of 64."""
    ends = (torch.arange(x.shape[1], device=x.device) | 63).clamp(max=x.shape[1] - 1)
    return x * (gate[:, ends] - gate)


@triton.jit
def chunk_backward(
    x: tl.tensor, dy: tl.tensor, dgate: tl.tensor, length: tl.tensor, BUG: tl.constexpr
) -> None:
    times = tl.program_id(1) * 64 + tl.arange(0, 64)
    at = tl.program_id(0).to(tl.int64) * length + times
    terms = tl.load(x + at, times < length, 0).to(tl.float32) * tl.load(dy + at, times < length, 0)
    last = tl.max(times) if BUG == "partial-chunk" else tl.minimum(tl.max(times), length - 1)
    tl.store(dgate + at, tl.where(times == last, tl.sum(terms), 0) - terms, times < length)


class ToChunkEnd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, bug: str, x: Tensor, gate: Tensor) -> Tensor:
        ctx.bug = bug
        ctx.save_for_backward(x.contiguous())
        return to_chunk_end(x, gate)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        (x,) = ctx.saved_tensors
        dgate = x.new_empty(x.shape)
        chunk_backward[len(x), triton.cdiv(x.shape[1], 64)](
            x, dy.contiguous(), dgate, x.shape[1], ctx.bug
        )
        return None, None, dgate


@triton.jit
def decay_kernel(
    x: tl.tensor,
    gate: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
    BUG: tl.constexpr,
) -> None:
    inner = tl.arange(0, BLOCK)
    state = tl.zeros([BLOCK], tl.float32)
    for time in range(length):
        logs = tl.load(
            gate + time * width + inner, None if BUG == "unmasked-gate" else inner < width
        )
        state = state * tl.exp(logs.to(tl.float32)) + tl.load(
            x + time * width + inner, inner < width
        )
    tl.store(out + inner, state, inner < width)


def decay(bug: str, x: Tensor, gate: Tensor) -> Tensor:
    out = x.new_empty(x.shape[1])
    decay_kernel[(1,)](
        x.contiguous(), gate.contiguous(), out, *x.shape, triton.next_power_of_2(len(out)), bug
    )
    return out


def decay_reference(x: Tensor, gate: Tensor) -> Tensor:
    later = torch.cat([gate[1:], torch.zeros_like(gate[:1])]).flip(0).cumsum(0).flip(0)
    return (x * later.exp()).sum(0)


def with_penalty(loss: Tensor, logits: Tensor) -> Tensor:
    return loss + 0.5e-4 * (logits * logits).sum()


class WithPenalty(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, bug: str, loss: Tensor, logits: Tensor) -> Tensor:
        ctx.bug = bug
        ctx.save_for_backward(logits)
        return with_penalty(loss, logits)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        return None, dy, ctx.saved_tensors[0] * (1e-4 if ctx.bug == "unscaled" else 1e-4 * dy)


TARGETS = [
    *(
        fusecheck.Target(
            f"relu_squared/{bug}",
            partial(ReluSquared.apply, bug),
            lambda x: x.relu() ** 2,
            "x[N, D]",
        )
        for bug in (
            "fixed",
            "no-mask",
            "rows-on-grid-y",
            "32-bit-stride",
            "32-bit-row",
            "dense-rows",
            "dense-in-backward",
            "strides-of-upstream",
        )
    ),
    *(
        fusecheck.Target(
            f"to_chunk_end/{bug}",
            partial(ToChunkEnd.apply, bug),
            to_chunk_end,
            "x[B, T]: const, gate[B, T]",
        )
        for bug in ("fixed", "partial-chunk")
    ),
    *(
        fusecheck.Target(
            f"decay/{bug}",
            partial(decay, bug),
            decay_reference,
            "x[T, D], gate[T, D] in -5.0..0.0 where D <= 256",
            backward=False,
        )
        for bug in ("fixed", "unmasked-gate")
    ),
    *(
        fusecheck.Target(
            f"with_penalty/{bug}",
            partial(WithPenalty.apply, bug),
            with_penalty,
            "loss[]: float32, logits[N]: float32",
        )
        for bug in ("fixed", "unscaled")
    ),
]

"""Attention kernels in Triton, each with bugs that a library has lately fixed."""

from functools import partial
from typing import Any

import fusecheck
import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def attend_rows(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    prefix: tl.tensor,
    keys: tl.tensor,
    width: tl.tensor,
    values: tl.tensor,
    BUG: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    inner = tl.arange(0, 64)
    columns = tl.program_id(1) * 64 + inner
    hidden: tl.constexpr = -5e4 if BUG == "finite-mask" else -float("inf")
    query = tl.load(q + row * width + inner, inner < width, 0).to(tl.float32)
    top = tl.full([], hidden, tl.float32)
    total = 0.0
    sums = tl.zeros([64], tl.float32)
    for start in range(0, keys, 32):
        at = (start + tl.arange(0, 32)).to(tl.int64)[:, None]
        tile = tl.load(k + at * width + inner, (at < keys) & (inner < width), 0).to(tl.float32)
        scores = tl.where(at < keys, tl.sum(tile * query, 1, keep_dims=True), hidden)
        if start + (0 if BUG == "straddling-tile" else 31) >= prefix:
            scores = tl.where(at <= prefix + row, scores, hidden)
        new_top = tl.maximum(top, tl.max(scores))
        weights, rescale = tl.exp(scores - new_top), tl.exp(top - new_top)
        tile = tl.load(v + at * values + columns, (at < keys) & (columns < values), 0).to(
            tl.float32
        )
        sums = sums * rescale + tl.sum(weights * tile, 0)
        total = total * rescale + tl.sum(weights)
        top = new_top
    if BUG == "split-store":
        columns = inner
    tl.store(out + row * values + columns, sums / total, columns < values)


def attend(bug: str, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    (queries, width), (keys, values) = q.shape, v.shape
    out = q.new_empty(queries, values)
    if (keys if bug == "no-queries" else queries) == 0:
        return out
    parts = triton.cdiv(values, 64)
    warps = 4 if keys > 512 and 132 // (queries * parts) > 1 else 1
    attend_rows[queries, parts](
        q.contiguous(),
        k.contiguous(),
        v.contiguous(),
        out,
        keys - queries,
        keys,
        width,
        values,
        bug,
        num_warps=warps,
    )
    return out


def attend_reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    seen = torch.ones(len(q), len(k), dtype=torch.bool).tril(len(k) - len(q))
    return (q @ k.T).masked_fill(~seen, -torch.inf).softmax(1) @ v


@triton.jit
def mix_backward(
    p: tl.tensor,
    v: tl.tensor,
    dy: tl.tensor,
    delta: tl.tensor,
    ds: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    BUG: tl.constexpr,
) -> None:
    row, part = tl.program_id(0).to(tl.int64), tl.program_id(1)
    at, columns = tl.arange(0, 16), part * 128 + tl.arange(0, 128)
    inside = (at[:, None] < keys) & (columns < values)
    tile = tl.load(v + at[:, None] * values + columns, inside, 0).to(tl.float32)
    dp = tl.sum(tile * tl.load(dy + row * values + columns, columns < values, 0), 1)
    if part == 0 or BUG == "delta-in-each-split":
        dp -= tl.load(delta + row)
    share = tl.load(p + row * keys + at, at < keys, 0) * dp
    tl.store(ds + (row * tl.num_programs(1) + part) * keys + at, share, at < keys)


class Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, bug: str, scores: Tensor, v: Tensor) -> Tensor:
        p = scores.float().softmax(1).contiguous()
        y = p @ v.float()
        ctx.bug = bug
        ctx.save_for_backward(p, v.contiguous(), y)
        return y.to(v.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        p, v, y = ctx.saved_tensors
        ds = p.new_empty(len(p), triton.cdiv(v.shape[1], 128), len(v))
        mix_backward[ds.shape[:2]](p, v, dy.contiguous(), (y * dy).sum(1), ds, *v.shape, ctx.bug)
        return None, ds.sum(1).to(dy.dtype), None


@triton.jit
def add_sinks_kernel(
    lse: tl.tensor, sinks: tl.tensor, out: tl.tensor, heads: tl.tensor, BUG: tl.constexpr
) -> None:
    lanes = tl.arange(0, 8)
    head = tl.minimum(lanes, heads - 1)
    if BUG == "clamped-pair":
        head = tl.minimum(lanes // 2, heads - 1) * 2 + lanes % 2
    at = tl.program_id(0).to(tl.int64) * heads + lanes
    gap = tl.load(lse + at, lanes < heads, 0) - tl.load(sinks + head)
    tl.store(out + at, tl.sigmoid(gap), lanes < heads)


def add_sinks(bug: str, lse: Tensor, sinks: Tensor) -> Tensor:
    out = lse.new_empty(lse.shape)
    add_sinks_kernel[(len(lse),)](lse.contiguous(), sinks.contiguous(), out, len(sinks), bug)
    return out


@triton.jit
def merge_kernel(
    parts: tl.tensor, lse: tl.tensor, out: tl.tensor, width: tl.tensor, BUG: tl.constexpr
) -> None:
    row, inner = tl.program_id(0).to(tl.int64), tl.arange(0, 128)
    at = 2 * row + tl.arange(0, 2)[:, None]
    logs = tl.load(lse + at)
    weights = tl.exp(logs - tl.max(logs))
    weights /= tl.sum(weights)
    if BUG != "both-empty":
        weights = tl.where(tl.max(logs) == -float("inf"), 0, weights)
    merged = tl.sum(weights * tl.load(parts + at * width + inner, inner < width, 0), 0)
    tl.store(out + row * width + inner, merged, inner < width)


def merge(bug: str, parts: Tensor, lse: Tensor, empty: Tensor) -> Tensor:
    out = parts.new_empty(len(parts), parts.shape[2])
    lse = lse.masked_fill(empty, -torch.inf).contiguous()
    merge_kernel[(len(parts),)](parts.contiguous(), lse, out, parts.shape[2], bug)
    return out


def merge_reference(parts: Tensor, lse: Tensor, empty: Tensor) -> Tensor:
    none = empty.all(1, keepdim=True)
    weights = lse.masked_fill(empty & ~none, -torch.inf).softmax(1) * ~none
    return (weights[..., None] * parts).sum(1).to(parts.dtype)


TARGETS = [
    *(
        fusecheck.Target(
            f"attend/{bug}",
            partial(attend, bug),
            attend_reference,
            "q[C, D], k[P + C, D], v[P + C, V] where C >= 0, P >= 0, D <= 64",
            backward=False,
        )
        for bug in ("fixed", "straddling-tile", "finite-mask", "split-store", "no-queries")
    ),
    *(
        fusecheck.Target(
            f"mix/{bug}",
            partial(Mix.apply, bug),
            lambda s, v: s.softmax(1) @ v,
            "scores[N, K], v[K, V]: const where K <= 16",
        )
        for bug in ("fixed", "delta-in-each-split")
    ),
    *(
        fusecheck.Target(
            f"add_sinks/{bug}",
            partial(add_sinks, bug),
            lambda lse, sinks: (lse - sinks).sigmoid(),
            "lse[N, H]: float32, sinks[H]: float32 where H <= 8",
            backward=False,
        )
        for bug in ("fixed", "clamped-pair")
    ),
    *(
        fusecheck.Target(
            f"merge/{bug}",
            partial(merge, bug),
            merge_reference,
            "parts[N, 2, D], lse[N, 2]: float32, empty[N, 2]: bool where D <= 128",
            backward=False,
        )
        for bug in ("fixed", "both-empty")
    ),
]

"""Wrappers that check their sizes, each with an example in place of a signature."""

import os

import torch
import triton
import triton.language as tl
from fusecheck import Target


@triton.jit(do_not_specialize=["queries", "keys"])
def attention_kernel(q, k, v, out, queries, keys, D: tl.constexpr):
    row = tl.program_id(0)
    at = tl.arange(0, D)
    query = tl.load(q + row * D + at)
    highest, total, result = -float("inf"), 0.0, tl.zeros([D], tl.float32)
    for key in range(row // queries * keys, (row // queries + 1) * keys):
        score = tl.sum(query * tl.load(k + key * D + at)) / D**0.5
        new_highest = tl.maximum(highest, score)
        shrink, weight = tl.exp(highest - new_highest), tl.exp(score - new_highest)
        total = total * shrink + weight
        result = result * shrink + weight * tl.load(v + key * D + at)
        highest = new_highest
    tl.store(out + row * D + at, result / total)


def attention(q, k, v):
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    out = torch.empty_like(q)
    batch, queries, head_dim = q.shape
    assert q.is_cuda and head_dim == v.shape[-1]
    assert head_dim in (16, 32, 64, 128)
    attention_kernel[(batch * queries,)](q, k, v, out, queries, k.shape[1], head_dim)
    return out


def attention_reference(q, k, v):
    return torch.bmm((torch.bmm(q, k.mT) / q.shape[-1] ** 0.5).softmax(-1), v)


def attention_of_64_dimensions(q, k, v):
    """Wrong at the largest head size that it accepts."""
    kept = torch.arange(q.shape[-1], device=q.device) < 64
    return attention(q * kept, k, v)


def crashes(x):
    assert x.shape[1] % 4 == 0
    if len(x) == 3:
        os.abort()
    return x * 2


QKV = tuple(torch.randn(2, 5, 32) for _ in range(3))
PLAIN = {"layouts": "dense", "skip": "unvalidated", "backward": False}
targets = [
    Target("attention", attention, attention_reference, QKV, **PLAIN),
    Target("wrong", attention_of_64_dimensions, attention_reference, QKV, **PLAIN),
    Target("crashes", crashes, lambda x: x * 2, (torch.ones(5, 8),), **PLAIN),
]

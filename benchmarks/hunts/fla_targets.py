"""Targets for flash-linear-attention's operations, with plain references. Install it first."""

from typing import Any

import fusecheck
import torch
from fla.modules import activations
from fla.modules.causal_conv1d.ops import causal_conv1d
from fla.modules.fused_cross_entropy.ops import cross_entropy_loss
from fla.modules.norm import fused_norm_gate, l2norm, layernorm, layernorm_gated
from fla.modules.rotary.ops import rotary_embedding
from fla.modules.token_shift.ops import token_shift
from fla.ops.hgrn import chunk_hgrn, fused_recurrent_hgrn
from fla.ops.simple_gla import fused_recurrent_simple_gla
from fla.ops.utils import cumsum, pooling
from torch import Tensor
from torch.nn import functional


def norm(x: Tensor, weight: Tensor, bias: Tensor | None, centred: bool, groups: int = 1) -> Tensor:
    """In float32."""
    wide = x.float().unflatten(-1, (groups, -1))
    wide = wide - wide.mean(-1, keepdim=True) if centred else wide
    y = (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-5)).flatten(-2) * weight
    return y if bias is None else y + bias


def rotary(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, offset: int) -> Tensor:
    cos, sin = (table[offset : offset + x.shape[1], None].float() for table in (cos, sin))
    head, tail = x[..., : 2 * cos.shape[-1]].float(), x[..., 2 * cos.shape[-1] :]
    a, b = (head[..., ::2], head[..., 1::2]) if interleaved else head.chunk(2, -1)
    pairs = torch.stack([a * cos - b * sin, b * cos + a * sin], -1 if interleaved else -2)
    return torch.cat([pairs.flatten(-2).to(x.dtype), tail], -1)


def convolution(x: Tensor, weight: Tensor, bias: Tensor | None, state: Tensor | None) -> Tensor:
    width = weight.shape[1]
    past = x.new_zeros(len(x), x.shape[2], width) if state is None else state
    windows = torch.cat([past[..., 1:], x.mT], -1).float().unfold(2, width, 1)
    y = (windows * weight[:, None]).sum(-1).mT
    return (y if bias is None else y + bias).to(x.dtype)


def hgrn(x: Tensor, g: Tensor, state: Tensor | None) -> Tensor:
    h, outputs = 0 if state is None else state.float(), []
    for t in range(x.shape[1]):
        h = g[:, t].float().exp() * h + x[:, t]
        outputs.append(h)
    return torch.stack(outputs, 1).to(x.dtype)


def simple_gla(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    q, k, wide = (x.transpose(1, 2).float() for x in (q, k, v))
    return ((q @ k.mT).tril() @ wide / q.shape[-1] ** 0.5).transpose(1, 2).to(v.dtype)


def by_chunk(function: Any, x: Tensor) -> Tensor:
    return torch.cat([function(chunk.float()) for chunk in x.split(16, 1)], 1)


ROWS = "x[..., D], weight[D], bias[D]?"
SCAN = "x[B, T, D], g[B, T, D] in -4.0..0.0, state[B, D]?: float32 where T <= 200"
DECLARED: list[tuple[str, Any, Any, str]] = [
    ("sigmoid", activations.sigmoid, lambda x: x.sigmoid(), "x[..., D]"),
    (
        "logsigmoid",
        lambda x: activations.logsigmoid(x),
        lambda x: functional.logsigmoid(x),
        "x[..., D]",
    ),
    ("swish", activations.swish, lambda x: functional.silu(x), "x[..., D]"),
    ("swiglu", activations.swiglu, lambda x, y: functional.silu(x) * y, "x[..., D], y[..., D]"),
    (
        "l2norm",
        lambda x: l2norm.l2norm(x),
        lambda x: (x.float() * torch.rsqrt(x.float().square().sum(-1, keepdim=True) + 1e-6)).to(
            x.dtype
        ),
        "x[..., D]",
    ),
    (
        "layer_norm",
        lambda x, weight, bias: layernorm.layer_norm(x, weight, bias),
        lambda x, weight, bias: norm(x, weight, bias, True).to(x.dtype),
        ROWS,
    ),
    (
        "rms_norm",
        lambda x, weight, bias: layernorm.rms_norm(x, weight, bias),
        lambda x, weight, bias: norm(x, weight, bias, False).to(x.dtype),
        ROWS,
    ),
    (
        "group_norm",
        lambda x, weight, bias, groups: layernorm.group_norm(x, weight, bias, num_groups=groups),
        lambda x, weight, bias, groups: norm(x, weight, bias, True, groups).to(x.dtype),
        "x[..., G*D], weight[G*D], bias[G*D]?, groups = G",
    ),
    (
        "rms_norm_gated",
        lambda x, weight, bias, g: fused_norm_gate.rms_norm_gated(x, g, weight, bias, eps=1e-5),
        lambda x, weight, bias, g: (norm(x, weight, bias, False) * functional.silu(g.float())).to(
            x.dtype
        ),
        f"{ROWS}, g[..., D]",
    ),
    (
        "layernorm_fn",
        lambda x, weight, bias, g: layernorm_gated.layernorm_fn(x, weight, bias, g, 1e-5),
        lambda x, weight, bias, g: (norm(x, weight, bias, True) * functional.silu(g.float())).to(
            x.dtype
        ),
        f"{ROWS}, g[..., D]",
    ),
    (
        "rotary",
        lambda x, cos, sin, interleaved, offset: rotary_embedding(
            x, cos, sin, interleaved, seqlen_offsets=offset
        ),
        rotary,
        "x[B, T, H, 2*R + Tail], cos[T + E, R]: const in -1.0..1.0, "
        "sin[T + E, R]: const in -1.0..1.0, interleaved in {false, true}, "
        "offset in 0..E + 1 where Tail >= 0, E >= 0, 2*R + Tail <= 256",
    ),
    (
        "token_shift",
        lambda x: token_shift(x),
        lambda x: functional.pad(x, (0, 0, 1, -1)) - x,
        "x[B, T, D]",
    ),
    (
        "causal_conv1d",
        lambda x, weight, bias, state: causal_conv1d(x, weight, bias, initial_state=state)[0],
        convolution,
        "x[B, T, D], weight[D, W], bias[D]?, state[B, D, W]? where W >= 2, W <= 4",
    ),
    (
        "cross_entropy",
        lambda logits, labels: cross_entropy_loss(logits, labels)[0],
        lambda logits, labels: functional.cross_entropy(logits.float(), labels, reduction="none"),
        "logits[N, V], labels[N]: int64 in 0..V or -100",
    ),
    ("recurrent_hgrn", lambda x, g, state: fused_recurrent_hgrn(x, g, state)[0], hgrn, SCAN),
    (
        "chunk_hgrn",
        lambda x, g, state: chunk_hgrn(x, g, state)[0],
        hgrn,
        SCAN.replace("float32", "float32 const"),
    ),
    (
        "recurrent_simple_gla",
        lambda q, k, v: fused_recurrent_simple_gla(q, k, v)[0],
        simple_gla,
        "q[B, T, H, K], k[B, T, H, K], v[B, T, H, V] where K <= 128, V <= 128",
    ),
    (
        "mean_pooling",
        lambda x: pooling.mean_pooling(x, 16),
        lambda x: by_chunk(lambda chunk: chunk.mean(1, keepdim=True), x).to(x.dtype),
        "x[B, T, H, D]",
    ),
    (
        "local_cumsum",
        lambda x: cumsum.chunk_local_cumsum(x, 16),
        lambda x: by_chunk(lambda chunk: chunk.cumsum(1), x),
        "x[B, T, H]: const",
    ),
    (
        "global_cumsum",
        lambda x: cumsum.chunk_global_cumsum(x),
        lambda x: x.float().cumsum(1),
        "x[B, T, H]: const",
    ),
]
targets = [fusecheck.Target(*declared) for declared in DECLARED]

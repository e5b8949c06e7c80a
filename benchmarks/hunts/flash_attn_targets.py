"""Targets for flash-attention's Triton operations. Install flash-attn first."""

from functools import partial
from typing import Any

import fusecheck
import torch
from packages import without_init
from torch import Tensor
from torch.nn import functional

with without_init("flash_attn"):
    from flash_attn.layers import rotary
    from flash_attn.ops.triton import layer_norm
    from flash_attn.ops.triton.cross_entropy import cross_entropy_loss


def norm(x: Tensor, weight: Tensor, bias: Tensor | None, residual: Any, centred: bool) -> Tensor:
    wide = x.float() if residual is None else x.float() + residual
    wide = wide - wide.mean(-1, keepdim=True) if centred else wide
    y = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6) * weight
    return (y if bias is None else y + bias).to(x.dtype)


def rotated(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    y: Tensor = rotary.apply_rotary_emb_torch(x.float(), cos.float(), sin.float(), interleaved)
    return y.to(x.dtype)


def all_but_values(packed: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    *turned, values = packed.unbind(2)
    return torch.stack([*(rotated(x, cos, sin, interleaved) for x in turned), values], 2)


NORM = "x[..., D], weight[D], bias[D]?, residual[..., D]? where D <= 16384"
TABLES = (
    "cos[T, R]: const in -1.0..1.0, sin[T, R]: const in -1.0..1.0, interleaved in {false, true} "
    "where Tail >= 0, 2*R + Tail <= 256"
)
DECLARED: list[tuple[str, Any, Any, str]] = [
    ("layer_norm", layer_norm.layer_norm_fn, partial(norm, centred=True), NORM),
    ("rms_norm", layer_norm.rms_norm_fn, partial(norm, centred=False), NORM),
    (
        "cross_entropy",
        lambda logits, labels, smoothing: cross_entropy_loss(logits, labels, None, smoothing)[0],
        lambda logits, labels, smoothing: functional.cross_entropy(
            logits.float(), labels, reduction="none", label_smoothing=smoothing
        ),
        "logits[N, V], labels[N]: int64 in 0..V or -100, smoothing in {0.0, 0.1}",
    ),
    ("rotary", rotary.apply_rotary_emb, rotated, f"x[B, T, H, 2*R + Tail], {TABLES}"),
    (
        "rotary_qkv",
        lambda qkv, cos, sin, interleaved: rotary.apply_rotary_emb_qkv_(
            qkv.clone(), cos, sin, interleaved=interleaved
        ),
        all_but_values,
        f"qkv[B, T, 3, H, 2*R + Tail], {TABLES}",
    ),
    (
        "rotary_kv",
        lambda kv, *others: rotary.apply_rotary_emb_kv_(kv.clone(), *others),
        all_but_values,
        f"kv[B, T, 2, H, 2*R + Tail], {TABLES}",
    ),
]
targets = [fusecheck.Target(*declared) for declared in DECLARED]

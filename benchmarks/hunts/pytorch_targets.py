"""PyTorch's own fused operations against plain references. On a GPU, they are its CUDA kernels."""

import math

import fusecheck
import torch
from torch import Tensor
from torch.nn import functional


def normalised(x: Tensor, eps: float) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    centred = x.float() - x.float().mean(-1, keepdim=True)
    return (normalised(centred, eps) * weight + bias).to(x.dtype)


def softmax(x: Tensor) -> Tensor:
    """In x's dtype, since PyTorch's backward starts from the rounded output."""
    powers = (x - x.amax(-1, keepdim=True).detach()).exp()
    return powers / powers.sum(-1, keepdim=True)


def cross_entropy(logits: Tensor, labels: Tensor, reduction: str) -> Tensor:
    shifted = logits - logits.amax(-1, keepdim=True).detach()
    log_p = shifted - shifted.float().exp().sum(-1, keepdim=True).log().to(logits.dtype)
    losses = -log_p.gather(1, labels.clamp(min=0)[:, None])[:, 0] * (labels >= 0)
    if reduction == "none":
        return losses
    return (losses.float().sum() / ((labels >= 0).sum() if reduction == "mean" else 1)).to(
        logits.dtype
    )


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    return softmax(scores) @ v


EPS = "eps in {1e-5, 1e-6}"
targets = [
    fusecheck.Target(
        "layer_norm",
        lambda x, weight, bias, eps: functional.layer_norm(x, x.shape[-1:], weight, bias, eps),
        layer_norm,
        f"x[..., D], weight[D], bias[D], {EPS}",
    ),
    fusecheck.Target(
        "rms_norm",
        lambda x, weight, eps: functional.rms_norm(x, x.shape[-1:], weight, eps),
        lambda x, weight, eps: (normalised(x.float(), eps) * weight).to(x.dtype),
        f"x[..., D], weight[D], {EPS}",
    ),
    fusecheck.Target("softmax", lambda x: x.softmax(-1), softmax, "x[..., D]"),
    fusecheck.Target(
        "cross_entropy",
        lambda logits, labels, reduction: functional.cross_entropy(
            logits, labels, reduction=reduction
        ),
        cross_entropy,
        "logits[N, V], labels[N]: int64 in 0..V or -100, reduction in {'mean', 'sum', 'none'}",
    ),
    fusecheck.Target(
        "attention",
        lambda q, k, v, causal: functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=True
        ),
        attention,
        "q[B, G*H, Sq, D], k[B, H, Sk, D], v[B, H, Sk, D], causal in {false, true} where D <= 128",
    ),
]

"""Targets for liger-kernel's operations, with plain references. Install liger-kernel first.

`layer_norm`, `rms_norm` and `cross_entropy` also load with its releases back to 0.5.2.
"""

import importlib
import inspect
from typing import Any

import fusecheck
import torch
from torch import Tensor
from torch.nn import functional


def liger(module: str, function: str) -> Any:
    """None if this release lacks it."""
    try:
        return getattr(importlib.import_module(f"liger_kernel.ops.{module}"), function, None)
    except ModuleNotFoundError as error:
        if error.name != f"liger_kernel.ops.{module}":
            raise
        return None


CrossEntropy = liger("cross_entropy", "LigerCrossEntropyFunction")
GroupNorm = liger("group_norm", "LigerGroupNormFunction")
LinearCrossEntropy = liger("fused_linear_cross_entropy", "LigerFusedLinearCrossEntropyFunction")
TAKES_WEIGHT = "weight" in inspect.signature(CrossEntropy.forward).parameters


def normalised(x: Tensor, eps: float) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return weight * normalised(x, eps)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> Any:
    return weight * normalised(x + residual, eps), x + residual


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def sparsemax(x: Tensor, dim: int) -> Tensor:
    ordered = x.float().sort(dim, descending=True).values
    threshold = ((ordered.cumsum(dim) - 1) / torch.arange(1, x.shape[dim] + 1)).amax(dim, True)
    return (x - threshold).relu().to(x.dtype)


def poly_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    terms = (weight[i].float() * normalised(x.float() ** (3 - i), eps) for i in range(3))
    return sum(terms, bias.float()).to(x.dtype)


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    def rotated(x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=-1)
        return x * cos[:, None] + torch.cat([-second, first], dim=-1) * sin[:, None]

    return rotated(q), rotated(k)


def equal_halves(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    half = cos.shape[-1] // 2
    return q, k, cos[..., :half].repeat(1, 1, 2), sin[..., :half].repeat(1, 1, 2)


def fused_cross_entropy(logits: Tensor, target: Tensor, reduction: str) -> Any:
    weight = [None] * TAKES_WEIGHT
    return CrossEntropy.apply(logits, target, *weight, -100, 0.0, 0.0, reduction)[0]


def cross_entropy(logits: Tensor, target: Tensor, reduction: str) -> Tensor:
    return functional.cross_entropy(logits, target, reduction=reduction)


def fused_linear_cross_entropy(*arguments: Any, wide_sums: bool, token_scaling: bool) -> Any:
    accumulator = torch.float32 if wide_sums else None
    return LinearCrossEntropy.apply(*arguments, False, accumulator, token_scaling)[0]


def linear_cross_entropy(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None,
    class_weight: Tensor | None,
    ignored: int,
    z_scale: float,
    smoothing: float,
    reduction: str,
    softcap: float | None,
    *,
    wide_sums: bool,
    token_scaling: bool,
) -> Tensor:
    logits = functional.linear(x, weight, bias).float()
    if softcap is not None:
        logits = softcap * torch.tanh(logits / softcap)
    kept, labels = target != ignored, target.clamp(min=0)
    weights = None if class_weight is None else class_weight.float()
    losses = functional.cross_entropy(
        logits, target, weights, ignore_index=ignored, reduction="none", label_smoothing=smoothing
    )
    z_losses = z_scale * logits.logsumexp(-1).square() * kept
    if reduction == "mean" and kept.any():
        losses = losses / (kept if weights is None else weights[labels] * kept).sum()
        z_losses = z_losses / kept.sum()
    losses = losses + z_losses
    if token_scaling:
        losses = losses * logits.detach().softmax(-1).gather(1, labels[:, None])[:, 0]
    return losses if reduction == "none" else losses.sum()


def kl_div(log_p: Tensor, q: Tensor, reduction: str) -> Tensor:
    terms = q * (q.clamp(min=1e-10).log() - log_p)  # Liger's documented floor
    if reduction == "none":
        return terms
    return terms.sum() / (len(q) if reduction == "batchmean" else 1)


ROWS = "x[..., D], weight[D]"
EPS = "eps in {1e-6, 1e-5}"
DECLARED: list[tuple[str, Any, Any, str, dict[str, Any]]] = [
    ("rms_norm", liger("rms_norm", "LigerRMSNormFunction"), rms_norm, f"{ROWS}, {EPS}", {}),
    (
        "layer_norm",
        liger("layer_norm", "LigerLayerNormFunction"),
        layer_norm,
        f"{ROWS}, bias[D], {EPS}",
        {},
    ),
    (
        "add_rms_norm",
        liger("fused_add_rms_norm", "LigerFusedAddRMSNormFunction"),
        add_rms_norm,
        f"x[..., D], residual[..., D], weight[D], {EPS}",
        {},
    ),
    (
        "poly_norm",
        liger("poly_norm", "LigerPolyNormFunction"),
        poly_norm,
        f"x[..., D], weight[3], bias[], {EPS}",
        {},
    ),
    (
        "group_norm",
        lambda x, weight, bias, groups, eps: GroupNorm.apply(
            x, weight, bias, x.shape[1], groups, eps
        ),
        lambda x, weight, bias, groups, eps: functional.group_norm(x, groups, weight, bias, eps),
        f"x[B, G*C, L], weight[G*C], bias[G*C], groups = G, {EPS} where L >= 2",
        {},
    ),
    (
        "dyt",
        liger("dyt", "LigerDyTFunction"),
        lambda x, alpha, gamma, beta: gamma * torch.tanh(alpha * x) + (0 if beta is None else beta),
        "x[..., D], alpha[1], gamma[D], beta[D]?",
        {},
    ),
    (
        "swiglu",
        liger("swiglu", "LigerSiLUMulFunction"),
        lambda a, b: functional.silu(a) * b,
        "a[..., D], b[..., D]",
        {},
    ),
    (
        "geglu",
        liger("geglu", "LigerGELUMulFunction"),
        lambda a, b: functional.gelu(a, approximate="tanh") * b,
        "a[..., D], b[..., D]",
        {},
    ),
    (
        "relu_squared",
        liger("relu_squared", "LigerReLUSquaredFunction"),
        lambda x: x.relu().square(),
        "x[..., D]",
        {},
    ),
    ("softmax", liger("softmax", "LigerSoftmaxFunction"), lambda x: x.softmax(-1), "x[..., D]", {}),
    (
        "rope",
        liger("rope", "LigerRopeFunction"),
        rope,
        "q[B, G*H, S, 2*R], k[B, H, S, 2*R], "
        "cos[B, S, 2*R]: const in -1.0..1.0, sin[B, S, 2*R]: const in -1.0..1.0",
        {"prepare": equal_halves},
    ),
    (
        "cross_entropy",
        fused_cross_entropy,
        cross_entropy,
        "logits[N, V], target[N]: int64 in 0..V or -100, reduction in {'mean', 'sum', 'none'}",
        {},
    ),
    (
        "linear_cross_entropy",
        fused_linear_cross_entropy,
        linear_cross_entropy,
        "x[N, H], weight[V, H], target[N]: int64 in 0..V or -100, bias[V]?, "
        "class_weight[V]?: float32 const in 0.5..2.0, ignored = -100, z_scale in {0.0, 1e-4}, "
        "smoothing in {0.0, 0.1}, reduction in {'mean', 'sum', 'none'}, softcap in {None, 30.0}, "
        "*, wide_sums in {false, true}, token_scaling in {false, true}",
        {},
    ),
    (
        "kl_div",
        liger("kl_div", "LigerKLDivLossFunction"),
        kl_div,
        "log_p[N, V], q[N, V]: const, reduction in {'batchmean', 'sum', 'none'}",
        {"prepare": lambda log_p, q, _: (log_p.log_softmax(-1), q.softmax(-1))},
    ),
    (
        "total_variation",
        liger("tvd", "LigerTVDLossFunction"),
        lambda p, q: ((p.float() - q).abs() / 2).sum() / len(p),
        "p[N, V] in 0.0..1.0, q[N, V]: const in 0.0..1.0",
        {},
    ),
    (
        "sparsemax",
        liger("sparsemax", "LigerSparsemaxFunction"),
        sparsemax,
        "x[..., D], dim = -1 where D <= 4096",
        {},
    ),
    (
        "modulated_rms_norm",
        liger("modulated_rms_norm", "LigerModulatedRMSNormFunction"),
        lambda x, weight, scale, shift, eps: rms_norm(x, weight, eps) * (1 + scale) + shift,
        f"x[N, D], weight[D], scale[N, D], shift[N, D], {EPS}",
        {"consumes_grads": True},
    ),
    (
        "gate_up_swiglu",
        liger("swiglu", "LigerFusedGateUpSiLUMulFunction"),
        lambda x: functional.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
        "x[..., 2*D]",
        {},
    ),
    (
        "embedding",
        liger("experimental.embedding", "LigerEmbeddingFunction"),
        lambda table, indices: table[indices],
        "table[V, D], indices[N]: int64 in 0..V",
        {},
    ),
]
targets = [
    fusecheck.Target(name, kernel, reference, signature, **options)
    for name, kernel, reference, signature, options in DECLARED
    if kernel is not None
]

"""Targets for some of SGLang's Triton operations, with plain references. Install SGLang first.

An argument is promised to be contiguous wherever the wrapper passes none of its strides on.
"""

from typing import Any

import fusecheck
import torch
from packages import without_init
from torch import Tensor
from torch.nn import functional

with without_init("sglang"):
    from sglang.kernels.ops.activation import multimax, softcap
    from sglang.kernels.ops.attention import merge_state, ssmax
    from sglang.kernels.ops.attention.linear.fused_gdn_gating import fused_gdn_gating
    from sglang.kernels.ops.diffusion.conv import depthwise_conv1d_triton as depthwise
    from sglang.kernels.ops.diffusion.rope.ltx2_rotary_triton import apply_ltx2_split_rotary_emb
    from sglang.kernels.ops.layernorm.rmsnorm_fp32 import rmsnorm_fp32
    from sglang.kernels.ops.memory.interleave_rows import interleave_rows
    from sglang.kernels.ops.moe import gate_topk, gemma4_routing
    from sglang.kernels.ops.quantization import act_quant_triton, awq_triton, bf16x3_split
    from sglang.kernels.ops.speculative.topk1 import draft_topk1_argmax_only


def capped_in_place(x: Tensor) -> None:
    softcap.softcap_inplace_logits(x, 30.0)


def cap_in_place(x: Tensor) -> None:
    x.copy_(30 * torch.tanh(x.float() / 30))


def merged(prefix: Tensor, prefix_lse: Tensor, suffix: Tensor, suffix_lse: Tensor) -> Any:
    both = torch.stack([prefix_lse, suffix_lse])
    first, second = both.softmax(0)[..., None]
    return (first * prefix + second * suffix).to(prefix.dtype), both.logsumexp(0)


def gates(log_a: Tensor, a: Tensor, b: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    decay = -log_a.exp() * functional.softplus(a.float() + bias)
    return decay[None], b.float().sigmoid().to(b.dtype).float()[None]


def split_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.unflatten(2, (cos.shape[1], 2, -1)).float().unbind(3)
    cos, sin = cos.transpose(1, 2), sin.transpose(1, 2)
    return torch.stack([a * cos - b * sin, b * cos + a * sin], 3).flatten(2).to(x.dtype)


def quantised(x: Tensor) -> tuple[Tensor, Tensor]:
    groups = x.float().unflatten(1, (-1, 128))
    scale = groups.abs().amax(2).clamp(min=1e-4) / 448
    return (groups / scale[..., None]).clamp(-448, 448).flatten(1).to(torch.float8_e4m3fn), scale


HALF_OR_SINGLE = {"dtypes": ["float32", "bfloat16"]}
TAPS = "x[B, C, K + E], weight[C, 1, K], stride in {1, 2} where E >= 0, K <= 16"
DECLARED: list[tuple[str, Any, Any, str, dict[str, Any]]] = [
    ("softcap", capped_in_place, cap_in_place, "x[N, V]: inout", {}),
    (
        "softcap_to_float32",
        lambda x: softcap.softcap_to_float32_logits(x, 30.0, x.new_empty(x.shape).float()),
        lambda x: 30 * torch.tanh(x.float() / 30),
        "x[N, V]",
        {},
    ),
    (
        "cast_to_float32",
        lambda x: softcap.cast_to_float32_logits(x, x.new_empty(x.shape).float()),
        lambda x: x.float().clone(),
        "x[N, V]",
        {},
    ),
    (
        "gathered_softcap",
        lambda parts: softcap.gathered_softcap_logits(
            parts, 30.0, parts.new_empty(parts.transpose(0, 1).flatten(1).shape).float()
        ),
        lambda parts: 30 * torch.tanh(parts.transpose(0, 1).flatten(1).float() / 30),
        "parts[W, N, V]",
        {},
    ),
    (
        "multimax",
        multimax.multimax,
        multimax.multimax_torch,
        "x[N, D], ranges[4]: bfloat16 contiguous, slopes[4]: bfloat16 contiguous",
        HALF_OR_SINGLE,
    ),
    (
        "merge_state",
        merge_state.merge_state_triton,
        merged,
        "prefix[N, H, D]: contiguous, prefix_lse[N, H]: float32 contiguous, "
        "suffix[N, H, D]: contiguous, suffix_lse[N, H]: float32 contiguous",
        {},
    ),
    (
        "ssmax_scale",
        ssmax.ssmax_scale_q,
        lambda q, place, s, b: q * (place[:, None] * s + b).to(q.dtype)[..., None],
        "q[T, H, D], place[T]: float32 in 0.0..10.0, s[H]: float32, b[H]: float32 where D <= 512",
        {},
    ),
    (
        "gdn_gating",
        fused_gdn_gating,
        gates,
        "log_a[H]: float32 contiguous in -2.0..2.0, a[N, H]: last_contiguous, "
        "b[N, H]: last_contiguous, bias[H]: contiguous",
        {},
    ),
    (
        "rms_norm",
        lambda x, weight: rmsnorm_fp32(x, weight, 1e-6),
        lambda x, weight: functional.rms_norm(x.float(), weight.shape, weight.float(), 1e-6).to(x),
        "x[..., D], weight[D]",
        HALF_OR_SINGLE,
    ),
    ("act_quant", act_quant_triton.act_quant, quantised, "x[N, 128*G]", {}),
    (
        "bfloat16_parts",
        lambda w: bf16x3_split.split_fp32_to_bf16x3(w).view(3, *w.shape).float().sum(0),
        lambda w: w.clone(),
        "w[N, K] in -1e30..1e30",
        {"dtypes": ["float32"]},
    ),
    (
        "awq_dequantize",
        awq_triton.awq_dequantize_triton,
        awq_triton.awq_dequantize_decomposition,
        "packed[32*G, M]: int32 contiguous in 0..1000000, scales[G, 8*M]: contiguous, "
        "zeros[G, M]: int32 contiguous in 0..1000000",
        {"dtypes": ["float16"]},
    ),
    (
        "gate_topk",
        lambda x, k: gate_topk.gate_topk(x, k)[0],
        lambda x, k: x.topk(k).values,
        "x[N, K + E], k = K where E >= 0, K <= 32",
        {},
    ),
    (
        "routing_after_topk",
        gemma4_routing.gemma_routing_post_topk,
        lambda logits, ids, scales: (logits.float().softmax(1) * scales[ids], ids.int()),
        "logits[N, K]: contiguous, ids[N, K]: int64 contiguous in 0..E, scales[E]: contiguous",
        {},
    ),
    (
        "fused_routing",
        lambda x, k: gemma4_routing.gemma4_fused_routing(x, x.new_ones(x.shape[1]), k)[0],
        lambda x, k: x.float().topk(k).values.softmax(1),
        "x[N, K + E], k = K where E >= 0, K <= 32, K + E <= 1024",
        {},
    ),
    (
        "interleave_rows",
        lambda x, ranks: interleave_rows(x, ranks, len(x)),
        lambda x, ranks: x.unflatten(0, (ranks, -1)).transpose(0, 1).flatten(0, 1).clone(),
        "x[R*N, D], ranks = R",
        {},
    ),
    (
        "depthwise_conv",
        lambda x, weight, stride: depthwise.conv1d_depthwise_fma(x, weight, stride=stride),
        lambda x, weight, stride: functional.conv1d(x, weight, None, stride, groups=len(weight)),
        TAPS,
        {"dtypes": ["float32"]},
    ),
    (
        "transposed_conv",
        lambda x, weight, stride: depthwise.conv_transpose1d_depthwise(
            x, weight, stride=stride, fp64=False
        ),
        lambda x, weight, stride: functional.conv_transpose1d(
            x, weight, None, stride, groups=len(weight)
        ),
        TAPS,
        {"dtypes": ["float32"]},
    ),
    (
        "split_rotary",
        apply_ltx2_split_rotary_emb,
        split_rotary,
        "x[B, T, 2*H*R]: contiguous, cos[B, H, T, R]: last_contiguous in -1.0..1.0, "
        "sin[B, H, T, R]: last_contiguous in -1.0..1.0 where R <= 128",
        {"dtypes": ["bfloat16"]},
    ),
    (
        "argmax",
        lambda x: x.gather(1, draft_topk1_argmax_only(x)[1]),
        lambda x: x.amax(1, keepdim=True),
        "x[N, V]",
        {},
    ),
]
targets = [
    fusecheck.Target(name, kernel, reference, signature, backward=False, **options)
    for name, kernel, reference, signature, options in DECLARED
]

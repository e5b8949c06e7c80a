"""Targets for vLLM's CUDA operators, with plain references. Install vLLM first.

An argument is promised to be contiguous wherever the operator passes none of its strides on.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import fusecheck
import torch
import vllm._custom_ops  # noqa: F401  (it registers the operators)
from torch import Tensor
from torch.nn import functional

OPS = torch.ops._C
CACHE_OPS = torch.ops._C_cache_ops
FP8 = torch.float8_e4m3fn
EPS = 1e-6


def normalised(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + EPS)).to(x.dtype) * weight


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    y = x.new_empty(x.shape)
    OPS.rms_norm(y, x, weight, EPS)
    return y


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> None:
    x.copy_(normalised(residual.add_(x), weight))


def activation(name: str, parts: int, x: Tensor) -> Tensor:
    y = x.new_empty(len(x), x.shape[1] // parts)
    getattr(OPS, name)(y, x, *[1.0] * (name == "fatrelu_and_mul"))
    return y


def of_halves(function: Callable[[Tensor, Tensor], Tensor], x: Tensor) -> Tensor:
    return function(*x.chunk(2, 1))


def rotate(positions: Tensor, query: Tensor, key: Tensor, table: Tensor, neox: bool) -> None:
    cos, sin = table[positions, None].float().chunk(2, -1)
    for x in (query, key):
        a, b = x.float().chunk(2, -1) if neox else (x[..., ::2].float(), x[..., 1::2].float())
        x.copy_(torch.stack([a * cos - b * sin, b * cos + a * sin], -2 if neox else -1).flatten(-2))


def merge(prefix: Tensor, prefix_lse: Tensor, suffix: Tensor, suffix_lse: Tensor) -> Tensor:
    merged = prefix.new_empty(prefix.shape)
    OPS.merge_attn_states(merged, None, prefix, prefix_lse, suffix, suffix_lse, None, None)
    return merged


def merged(prefix: Tensor, prefix_lse: Tensor, suffix: Tensor, suffix_lse: Tensor) -> Tensor:
    first, second = torch.stack([prefix_lse, suffix_lse]).softmax(0).mT[..., None]
    return (first * prefix + second * suffix).to(prefix.dtype)


def with_scale(name: str, dtype: torch.dtype, x: Tensor, scale: Tensor) -> Tensor:
    y = x.new_empty(x.shape, dtype=dtype)
    getattr(OPS, name)(y, x, scale, None)
    return y


def by_row(name: str, dtype: torch.dtype, x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.new_empty(len(x), 1, dtype=torch.float32)
    return with_scale(name, dtype, x, scale), scale


def to_fp8(x: Tensor, scale: Tensor) -> Tensor:
    return (x.float() / scale).clamp(-448, 448).to(FP8)


def to_int8(x: Tensor, scale: Tensor) -> Tensor:
    return (x.float() / scale).round().clamp(-128, 127).to(torch.int8)


def fp8_by_row(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = (x.float().abs().amax(1, keepdim=True) / 448).clamp(min=1 / (448 * 512))
    return to_fp8(x, scale), scale


def int8_by_row(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.float().abs().amax(1, keepdim=True) / 127
    return to_int8(x, torch.where(scale == 0, 1, scale)), scale


def cache(key: Tensor, value: Tensor, keys: Tensor, values: Tensor, slots: Tensor) -> None:
    one = torch.ones(1, device=key.device)
    CACHE_OPS.reshape_and_cache_flash(key, value, keys, values, slots, "auto", one, one)


def write_slots(pages: Tensor, slots: Tensor, rows: Tensor) -> None:
    used = slots >= 0
    pages[slots[used] // pages.shape[1], slots[used] % pages.shape[1]] = rows[used]


def cached(key: Tensor, value: Tensor, keys: Tensor, values: Tensor, slots: Tensor) -> None:
    write_slots(keys, slots, key)
    write_slots(values, slots, value)


def cache_latent(latent: Tensor, rotated: Tensor, pages: Tensor, slots: Tensor) -> None:
    one = torch.ones(1, device=latent.device)
    CACHE_OPS.concat_and_cache_mla(latent, rotated, pages, slots, "auto", one, False)


def tanh_gelu(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


GATED: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "silu_and_mul": lambda a, b: functional.silu(a) * b,
    "mul_and_silu": lambda a, b: a * functional.silu(b),
    "gelu_and_mul": lambda a, b: functional.gelu(a) * b,
    "gelu_tanh_and_mul": lambda a, b: tanh_gelu(a) * b,
    "fatrelu_and_mul": lambda a, b: functional.threshold(a, 1.0, 0.0) * b,
}
PLAIN: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu_new": tanh_gelu,
    "gelu_fast": tanh_gelu,
    "gelu_quick": lambda x: x * torch.sigmoid(1.702 * x),
    "relu_squared": lambda x: x.relu().square(),
}
ROWS = "x[N, D]: last_contiguous"
SCALED = f"{ROWS}, scale[1]: float32 in 0.01..2.0"
SLOTS = "slots[N]: int64 contiguous distinct in 0..16*P or -1 where N <= 16*P"
DECLARED: list[tuple[str, Any, Any, str]] = [
    ("rms_norm", rms_norm, normalised, "x[N, D], weight[D]"),
    (
        "fused_add_rms_norm",
        lambda x, residual, weight: OPS.fused_add_rms_norm(x, residual, weight, EPS),
        add_rms_norm,
        "x[N, D]: inout last_contiguous, residual[N, D]: inout, weight[D]",
    ),
    *(
        (name, partial(activation, name, 2), partial(of_halves, gate), "x[N, 2*D]: contiguous")
        for name, gate in GATED.items()
    ),
    *(
        (name, partial(activation, name, 1), function, "x[N, D]: contiguous")
        for name, function in PLAIN.items()
    ),
    (
        "rotary_embedding",
        lambda positions, query, key, table, neox: OPS.rotary_embedding(
            positions, query, key, query.shape[2], table, neox
        ),
        rotate,
        "positions[N]: int64 contiguous in 0..P, query[N, G*H, 2*R]: inout last_contiguous, "
        "key[N, H, 2*R]: inout last_contiguous, table[P, 2*R]: contiguous in -1.0..1.0, "
        "neox in {true, false}",
    ),
    (
        "merge_attn_states",
        merge,
        merged,
        "prefix[N, H, 8*D]: last_contiguous aligned 16, prefix_lse[H, N]: float32, "
        "suffix[N, H, 8*D]: last_contiguous aligned 16, suffix_lse[H, N]: float32",
    ),
    ("static_fp8_quant", partial(with_scale, "static_scaled_fp8_quant", FP8), to_fp8, SCALED),
    (
        "static_int8_quant",
        partial(with_scale, "static_scaled_int8_quant", torch.int8),
        to_int8,
        SCALED,
    ),
    (
        "per_token_fp8_quant",
        partial(by_row, "dynamic_per_token_scaled_fp8_quant", FP8),
        fp8_by_row,
        ROWS,
    ),
    (
        "per_token_int8_quant",
        partial(by_row, "dynamic_scaled_int8_quant", torch.int8),
        int8_by_row,
        ROWS,
    ),
    (
        "reshape_and_cache_flash",
        cache,
        cached,
        "key[N, H, D]: contiguous, value[N, H, D]: contiguous, "
        f"keys[P, 16, H, D]: inout contiguous, values[P, 16, H, D]: inout contiguous, {SLOTS}",
    ),
    (
        "concat_and_cache_mla",
        cache_latent,
        lambda latent, rotated, pages, slots: write_slots(
            pages, slots, torch.cat([latent, rotated], 1)
        ),
        "latent[N, C]: last_contiguous, rotated[N, R]: last_contiguous, "
        f"pages[P, 16, C + R]: inout last_contiguous, {SLOTS}",
    ),
]
targets = [fusecheck.Target(*declared, backward=False) for declared in DECLARED]

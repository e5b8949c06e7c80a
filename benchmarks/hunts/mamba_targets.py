"""Targets for Mamba's Triton operations, most with its own references. Install it first."""

from typing import Any

import fusecheck
import torch
from packages import without_init
from torch import Tensor
from torch.nn import functional

with without_init("mamba_ssm"):
    from mamba_ssm.ops.triton import (
        k_activations,
        layer_norm,
        layernorm_gated,
        selective_state_update,
        ssd_bmm,
        ssd_chunk_state,
        ssd_combined,
        ssd_state_passing,
    )

CHUNK = 32


def chunks(x: Tensor) -> Tensor:
    """[B, T, ...] as [B, chunks, CHUNK, ...], with zeros at the end."""
    padding = x.new_zeros(len(x), -x.shape[1] % CHUNK, *x.shape[2:])
    return torch.cat([x, padding], 1).unflatten(1, (-1, CHUNK))


def chunk_cumsum(dt: Tensor, a: Tensor) -> tuple[Tensor, Tensor]:
    steps = chunks(dt.float()).permute(0, 3, 1, 2)
    return (steps * a[:, None, None]).cumsum(-1), steps


def scan(x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    state, outputs = 0, []
    for t in range(x.shape[1]):
        step = dt[:, t, :, None, None].float()
        state = state * (step * a[:, None, None]).exp()
        state = state + step * x[:, t, :, :, None] * b[:, t, :, None]
        outputs.append((state * c[:, t, :, None]).sum(-1))
    return torch.stack(outputs, 1).to(x.dtype)


NORM = "x[..., D], weight[D], bias[D]?"
WIDTH = "where D <= 16384"
DECLARED: list[tuple[str, Any, Any, str]] = [
    (
        "swiglu",
        k_activations.swiglu,
        lambda x: functional.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
        "x[..., 2*D]",
    ),
    (
        "layer_norm",
        layer_norm.layer_norm_fn,
        lambda *given: layer_norm.layer_norm_ref(*given, upcast=True),
        f"{NORM}, residual[..., D]? {WIDTH}",
    ),
    (
        "rms_norm",
        layer_norm.rms_norm_fn,
        lambda *given: layer_norm.rms_norm_ref(*given, upcast=True),
        f"{NORM}, residual[..., D]? {WIDTH}",
    ),
    (
        "gated_rms_norm",
        layernorm_gated.rmsnorm_fn,
        layernorm_gated.rms_norm_ref,
        f"{NORM}, z[..., D]?, *, norm_before_gate in {{true, false}} {WIDTH}",
    ),
    (
        "selective_state_update",
        selective_state_update.selective_state_update,
        selective_state_update.selective_state_update_ref,
        "state[B, D, N]: inout, x[B, D]: const, dt[B, D]: const in 0.0..1.0, "
        "a[D, N]: float32 const in -2.0..0.0, b[B, N]: const, c[B, N]: const, "
        "skip[D]?: const, z[B, D]?: const, dt_bias[D]?: const in 0.0..1.0 where N <= 256",
    ),
    (
        "state_passing",
        ssd_state_passing.state_passing,
        ssd_state_passing.state_passing_ref,
        "states[B, C, H, D]: float32, decay[B, H, C]: float32 in -1.0..0.0 where C <= 64",
    ),
    (
        "chunk_cumsum",
        lambda dt, a: ssd_chunk_state._chunk_cumsum_fwd(dt, a, CHUNK),
        chunk_cumsum,
        "dt[B, T, H]: const in 0.0..1.0, a[H]: float32 const in -2.0..0.0",
    ),
    (
        "chunk_products",
        lambda a, b: ssd_bmm._bmm_chunk_fwd(a, b, CHUNK),
        lambda a, b: chunks(a) @ chunks(b).mT,
        "a[B, T, K]: const, b[B, T, K]: const",
    ),
    (
        "chunk_scan_combined",
        lambda *given: ssd_combined.mamba_chunk_scan_combined(*given, CHUNK),
        scan,
        "x[B, T, H, D]: const, dt[B, T, H]: const in 0.0..1.0, a[H]: float32 const in -2.0..0.0, "
        "b[B, T, 1, N]: const, c[B, T, 1, N]: const where T <= 200, N <= 128, D <= 128",
    ),
]
targets = [fusecheck.Target(*declared) for declared in DECLARED]

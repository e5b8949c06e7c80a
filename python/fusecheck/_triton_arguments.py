"""Turns the arguments of a Triton launch in the emulator into the bits of its parameters."""

import struct
from collections.abc import Callable, Iterator
from typing import Any

import torch

_ALL_BITS = (1 << 64) - 1


def _address(value: Any) -> int:
    if value is None or isinstance(value, int):
        return value or 0
    if not getattr(value, "is_cuda", True) and value.numel() > 0 and not value.is_pinned():
        raise ValueError("a pointer argument cannot be accessed from Triton (cpu tensor?)")
    return int(value.data_ptr())


def _float_bits(dtype: torch.dtype) -> Callable[[Any], int]:
    return lambda value: int(torch.tensor(value, dtype=dtype).view(torch.int16)) & 0xFFFF


def _float32_bits(value: float) -> int:
    try:
        return int.from_bytes(struct.pack("<f", value), "little")
    except OverflowError:
        return _float32_bits(value * float("inf"))


_ENCODERS: dict[str, Callable[[Any], int]] = {
    "fp16": _float_bits(torch.float16),
    "bf16": _float_bits(torch.bfloat16),
    "fp32": _float32_bits,
    "f32": _float32_bits,
    "fp64": lambda value: int.from_bytes(struct.pack("<d", value), "little"),
}


def _flat(values: Any, types: Any) -> Iterator[tuple[Any, str]]:
    for value, kind in zip(values, types, strict=True):
        if isinstance(kind, tuple):
            yield from _flat(value, kind)
        elif kind.startswith("tensordesc"):
            # Without TMA, a descriptor is passed as its parts.
            lengths = [(number, "i64") for number in (*value.shape, *value.strides)]
            flags = [
                value.padding == "nan",
                *[getattr(value, "round_f32_to_tf32", None)] * hasattr(value, "round_f32_to_tf32"),
            ]
            yield from [(value.base, "*"), *lengths, *((flag, "i1") for flag in flags), *lengths]
        elif kind != "constexpr":
            yield value, kind


def _bits(value: Any, kind: str) -> int:
    if kind[0] == "*":
        return _address(value)
    return _ENCODERS[kind](value) if kind in _ENCODERS else int(value) & _ALL_BITS


def parameter_bits(rest: Any, types: list[Any]) -> list[int]:
    """`rest` is Triton's metadata and hooks, four in all, and then the kernel's arguments."""
    return [_bits(value, kind) for value, kind in _flat(rest[4:], types)]

"""Turns the arguments of a Triton launch in the emulator into the bits of its parameters."""

import ctypes
import operator
import struct
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fusecheck.base import paths

_ALL_BITS = (1 << 64) - 1
# PTX's numbers for three element types, which Triton's metadata has, and the driver's.
_DRIVER_TYPES = {8: 10, 9: 8, 10: 9}
_TF32_TYPE = 11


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


def _tensor_map(descriptor: Any, layout: dict[str, Any]) -> bytes:
    def innermost_first(kind: Any, values: Any) -> Any:
        return (kind * len(values))(*reversed(values))

    element = _DRIVER_TYPES.get(layout["elem_type"], layout["elem_type"])
    strides = [stride * layout["elem_size"] for stride in descriptor.strides[:-1]]
    shape = list(descriptor.shape)
    if layout.get("fp4_padded"):
        shape[-1] *= 2  # Triton counts bytes, and the driver elements
    encoded = ctypes.create_string_buffer(128)
    if paths.emulator_runtime().cuTensorMapEncodeTiled(
        encoded,
        _TF32_TYPE if getattr(descriptor, "round_f32_to_tf32", False) else element,
        len(descriptor.shape),
        ctypes.c_void_p(descriptor.base.data_ptr()),
        innermost_first(ctypes.c_uint64, shape),
        innermost_first(ctypes.c_uint64, strides),
        innermost_first(ctypes.c_uint32, layout["block_size"]),
        innermost_first(ctypes.c_uint32, [1] * len(descriptor.shape)),
        0,
        layout["swizzle"],
        0,
        descriptor.padding == "nan",
    ):
        raise RuntimeError("Triton Error [CUDA]: invalid argument, for a tensor descriptor")
    return encoded.raw


def _flat(values: Any, types: Any, layouts: Iterator[Any]) -> Iterator[tuple[Any, str]]:
    for value, kind in zip(values, types, strict=True):
        if isinstance(kind, tuple):
            yield from _flat(value, kind, layouts)
        elif kind.startswith("tensordesc") and (layout := next(layouts, None)):
            yield _tensor_map(value, layout), "bytes"
            yield from ((number, "i64") for number in (*value.shape, *value.strides))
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


def _bits(value: Any, kind: str) -> int | bytes:
    if kind == "bytes":
        return bytes(value)
    if kind[0] == "*":
        return _address(value)
    return _ENCODERS[kind](value) if kind in _ENCODERS else operator.index(value) & _ALL_BITS


def parameter_bits(rest: Any, types: list[Any], layouts: list[Any]) -> list[int | bytes]:
    """`rest` is Triton's metadata and hooks, four in all, and then the kernel's arguments.

    `layouts` has an entry for each tensor descriptor, on a GPU with TMA.
    """
    return [_bits(value, kind) for value, kind in _flat(rest[4:], types, iter(layouts))]

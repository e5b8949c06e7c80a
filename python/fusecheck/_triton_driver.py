"""A driver for Triton that compiles to PTX for sm_80, and launches that in the emulator."""

import contextlib
import gc
import os
import struct
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime import JITFunction
from triton.runtime.errors import OutOfResources

from . import _install
from ._state import patch

_ALL_BITS = (1 << 64) - 1
_MAX_GRID = (1 << 32) - 1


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


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.types = list(source.signature.values())
        self.metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: Any, *rest: Any) -> None:
        """`rest` is Triton's metadata and hooks, four in all, and then the kernel's arguments."""
        arguments = [_bits(value, kind) for value, kind in _flat(rest[4:], self.types)]
        if x * y * z <= 0:
            return
        if scratch_bytes := self.metadata.global_scratch_size * x * y * z:
            scratch = torch.empty(scratch_bytes, dtype=torch.uint8, device="cuda")
            arguments.append(scratch.data_ptr())
        grid = [min(int(extent), _MAX_GRID) for extent in (x, y, z)]
        kernel.launch(
            grid, 32 * self.metadata.num_warps, self.metadata.shared, arguments, stream or 0
        )


class _Driver:
    launcher_cls = _Launcher

    def __init__(self, engine: ModuleType) -> None:
        self.engine = engine
        self.utils = self

    def is_active(self) -> bool:
        return True

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", 80, 32)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return 8, 0

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        pass

    def get_current_stream(self, device: object = None) -> int:
        return int(self.engine.stream())

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0)

    def get_device_interface(self) -> ModuleType:
        return torch.cuda

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {
            "max_shared_mem": self.engine.MAX_SHARED_BYTES,
            "max_num_regs": 65536,
            "multiprocessor_count": self.engine.multiprocessors(),
            "warpSize": 32,
            "sm_clock_rate": 1_410_000,
            "mem_clock_rate": 1_215_000,
            "mem_bus_width": 5120,
        }

    def load_binary(self, name: str, ptx: bytes, shared: int, device: object) -> tuple[Any, ...]:
        """The module, the kernel, its registers, its spills, and the most threads that it takes."""
        kernel = self.engine.Kernel(ptx, name)
        return kernel, kernel, 32, 0, 1024

    def unload_module(self, module: object) -> None:
        pass


def _forget_kernels() -> None:
    """What was compiled for one driver must not be launched by the other."""
    for value in gc.get_objects():
        if type(value) is JITFunction:
            for cache, *_ in value.device_caches.values():
                for kernel in cache.values():
                    kernel.module = None
            value.device_caches.clear()


def beyond_emulator(error: BaseException) -> str | None:
    """What a newer GPU would have run, if that is why Triton raised."""
    if (
        isinstance(error, OutOfResources)
        and error.name == "shared memory"
        and error.required <= 227 << 10
    ):
        return "a Triton kernel that needs more shared memory than sm_80 has"
    cause: BaseException | None = error
    while cause is not None:
        if "not supported in this architecture" in str(cause):
            return "a Triton dtype that sm_80 lacks, such as fp8e4nv"
        cause = cause.__cause__
    return None


def install(stack: contextlib.ExitStack, engine: ModuleType) -> None:
    patch(stack, triton.runtime.driver, "_active", _Driver(engine))
    patch(stack, triton.runtime.driver, "_default", triton.runtime.driver.active)
    # Nothing needs machine code, so the PTX stands in for it, in a cache that no GPU reads.
    patch(stack, CUDABackend, "make_cubin", lambda _, ptx, *__: ptx.encode())
    stack.enter_context(triton.knobs.cache.scope())
    shared = os.environ.get("TRITON_CACHE_DIR")
    triton.knobs.cache.dir = (
        f"{shared}/fusecheck" if shared else str(_install.cache_folder() / "triton")
    )
    _forget_kernels()
    stack.callback(_forget_kernels)

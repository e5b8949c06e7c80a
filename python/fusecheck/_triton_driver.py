"""A driver for Triton that compiles to PTX for sm_80, and launches that in the emulator."""

import contextlib
import gc
import os
import traceback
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
from ._triton_arguments import parameter_bits

_MAX_GRID = (1 << 32) - 1


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.types = list(source.signature.values())
        self.metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: Any, *rest: Any) -> None:
        arguments = parameter_bits(rest, self.types)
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

    def get_device_interface(self) -> Any:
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


def _is_unsupported_dtype(error: BaseException) -> bool:
    """An fp8 dtype raises as it is turned into a type of the compiler, if the GPU lacks it."""
    return isinstance(error, ValueError) and any(
        frame.f_code is triton.language.dtype.to_ir.__code__ and frame.f_locals["self"].is_fp8()
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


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
        if _is_unsupported_dtype(cause):
            return "a Triton dtype that sm_80 lacks, such as fp8e4nv"
        cause = cause.__cause__ or cause.__context__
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

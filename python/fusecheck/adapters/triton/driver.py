"""A driver for Triton that compiles to PTX for the emulated GPU, and launches it there."""

import functools
import gc
import operator
import os
import sys
from types import ModuleType
from typing import Any
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler
from triton.runtime import JITFunction, _allocation

from fusecheck.adapters import environment
from fusecheck.adapters.changes import Changes
from fusecheck.adapters.triton.arguments import parameter_bits

_MAX_GRID = (1 << 32) - 1
_TRITON_ITSELF = ("triton.runtime.", "triton.compiler.", "triton.backends.", "torch.")


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.types = list(source.signature.values())
        self.metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: Any, *rest: Any) -> None:
        about = self.metadata
        arguments = parameter_bits(rest, self.types, getattr(about, "tensordesc_meta", None) or [])
        x, y, z = map(operator.index, (x, y, z))
        if x * y * z <= 0:
            return
        x *= about.num_ctas
        if size := about.global_scratch_size * x * y * z:
            scratch = _allocation._allocator.get()(size, about.global_scratch_align, stream)
            arguments.append(scratch.data_ptr())
        kernel.launch(
            [min(extent, _MAX_GRID) for extent in (x, y, z)],
            32 * about.num_warps,
            about.shared,
            arguments,
            stream or 0,
            cluster=about.num_ctas,
            cooperative=about.launch_cooperative_grid,
            dependent=about.launch_pdl,
        )


class _Driver:
    launcher_cls = _Launcher

    def __init__(self, engine: ModuleType) -> None:
        self.engine = engine
        self.gpu = engine.gpu()
        self.utils = self

    @functools.cached_property
    def ptxas(self) -> str:
        return str(compiler.get_ptxas(self.gpu.architecture).path)

    def _note_query(self) -> None:
        """Triton asks these things for each kernel, which says nothing about the target."""
        if not sys._getframe(2).f_globals.get("__name__", "").startswith(_TRITON_ITSELF):
            self.engine.note_gpu_query()

    def is_active(self) -> bool:
        return True

    def get_current_target(self) -> GPUTarget:
        self._note_query()
        return GPUTarget("cuda", self.gpu.architecture, 32)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        self._note_query()
        return divmod(int(self.gpu.architecture), 10)

    def get_current_device(self) -> int:
        return int(self.engine.ordinal())

    def set_current_device(self, device: Any) -> None:
        torch.cuda.set_device(device)

    def get_current_stream(self, device: int | None = None) -> int:
        return int(self.engine.stream(-1 if device is None else device))

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", self.get_current_device())

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: None) -> None:
        pass

    def get_device_properties(self, device: object) -> dict[str, int]:
        self._note_query()
        return {
            "max_shared_mem": self.gpu.max_shared_bytes,
            "max_num_regs": 65536,
            "multiprocessor_count": self.engine.multiprocessors(),
            "warpSize": 32,
            "sm_clock_rate": self.gpu.clock_khz,
            "mem_clock_rate": self.gpu.memory_clock_khz,
            "mem_bus_width": self.gpu.bus_bits,
        }

    def load_binary(self, name: str, ptx: bytes, shared: int, device: object) -> tuple[Any, ...]:
        """The module, the kernel, its registers, its spills, and the most threads that it takes."""
        kernel = self.engine.Kernel(ptx, name, self.ptxas)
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


def install(changes: Changes) -> None:
    changes.replace(triton.runtime.driver, "_default", _Driver(changes.engine))
    triton.runtime.driver.set_active(triton.runtime.driver.default)
    changes.stack.callback(triton.runtime.driver.set_active, None)
    # Nothing needs machine code, so the PTX stands in for it.
    changes.replace(compiler.CUDABackend, "make_cubin", lambda _, ptx, *__: ptx.encode())
    changes.stack.enter_context(triton.knobs.cache.scope())
    # Triton puts the folder into the environment too, where a real GPU's compiler would find it.
    with mock.patch.dict(os.environ):
        triton.knobs.cache.dir = str(environment.own_cache("TRITON_CACHE_DIR", "triton"))
    _forget_kernels()
    changes.stack.callback(_forget_kernels)

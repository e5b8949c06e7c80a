"""Launches plain Triton kernels on a GPU through the driver API.

Triton 3.6 builds a launcher with the C compiler for each specialisation, which takes longer than
the kernel's own compile. Later releases have a general one.
"""

import contextlib
import ctypes
import functools
from typing import Any

from triton.backends.nvidia import driver

from ._state import patch
from ._triton_arguments import parameter_bits

_HIDDEN = 2  # scratch pointers, which follow the arguments


@functools.cache
def _cuda() -> ctypes.CDLL:
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuLaunchKernel.argtypes = [ctypes.c_void_p, *[ctypes.c_uint] * 7, *[ctypes.c_void_p] * 3]
    return cuda


def _launch(
    types: list[Any], metadata: Any, x: int, y: int, z: int, stream: int, kernel: int, *rest: Any
) -> None:
    values = [ctypes.c_uint64(bits) for bits in (*parameter_bits(rest, types), *[0] * _HIDDEN)]
    if x * y * z <= 0:
        return
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    threads = 32 * metadata.num_warps
    if code := _cuda().cuLaunchKernel(
        kernel, x, y, z, threads, 1, 1, metadata.shared, stream, pointers, None
    ):
        text = ctypes.c_char_p()
        _cuda().cuGetErrorString(code, ctypes.byref(text))
        raise RuntimeError(f"Triton Error [CUDA]: {(text.value or b'').decode()}")


def install(stack: contextlib.ExitStack) -> None:
    if not hasattr(driver, "make_launcher"):
        return
    own = driver.CudaLauncher
    special = (
        "global_scratch_size",
        "profile_scratch_size",
        "launch_cooperative_grid",
        "launch_pdl",
    )

    def launcher(source: Any, metadata: Any) -> Any:
        types = list(source.signature.values())
        if (
            metadata.num_ctas != 1
            or "tensordesc" in str(types)
            or any(getattr(metadata, name) for name in special)
        ):
            return own(source, metadata)
        return functools.partial(_launch, types, metadata)

    patch(stack, driver, "CudaLauncher", launcher)

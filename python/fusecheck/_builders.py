"""Has other people's extension builders build for the emulator, in a worker."""

import contextlib
import inspect
import os
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from . import _cute_dsl, _extension, _install, _state
from ._imports import count_as_compiling, when_imported

# nvcc adds these to every command. `load` chooses its own, and gets the user's back.
APPENDED = "NVCC_APPEND_FLAGS"
users_flags = os.environ.get(APPENDED, "")


def _ask_for_ptx(architecture: int) -> None:
    """For TVM-FFI, FlashInfer and whatever else runs nvcc. Their builds get caches of their own."""
    name = f"{architecture}{'a' * (architecture >= 90)}"
    os.environ[APPENDED] = (
        f"{users_flags} -gencode=arch=compute_{name},code=compute_{name} -lineinfo"
    )
    for variable in ("TVM_FFI_CUDA_ARCH_LIST", "FLASHINFER_CUDA_ARCH_LIST"):
        os.environ[variable] = f"{name[0]}.{name[1:]}"
    for variable in ("TVM_FFI_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE", "TILELANG_CACHE_DIR"):
        given = os.environ.get(variable)
        root = Path(given) / "fusecheck" if given else _install.cache_folder() / "builders"
        os.environ[variable] = str(root / f"sm_{name}")


def install(stack: contextlib.ExitStack, engine: ModuleType) -> None:
    def replace_pytorchs(module: Any) -> None:
        """`load` and `load_inline` both end in this function, whose parameters are `load`'s."""
        parameters = inspect.signature(module._jit_compile)

        def build(*args: Any, **kwargs: Any) -> Any:
            given = parameters.bind(*args, **kwargs).arguments
            known = inspect.signature(_extension.load).parameters
            return _extension.load(**{name: given[name] for name in given if name in known})

        _state.patch(stack, module, "_jit_compile", build)

    def stop_at_ptx(module: Any) -> None:
        """TileLang asks nvcc for a cubin, and hands the driver whatever it gets."""
        plain = module.compile_cuda

        def compile_cuda(code: str, target_format: str = "", *args: Any, **kwargs: Any) -> Any:
            with _state.compiling(), mock.patch.dict(os.environ, {APPENDED: users_flags}):
                return plain(code, "ptx", *args, **kwargs) + b"\0"

        _state.patch(stack, module, "compile_cuda", compile_cuda)

    _ask_for_ptx(engine.gpu().architecture)
    _cute_dsl.install(stack)
    when_imported(stack, "torch.utils.cpp_extension", replace_pytorchs)
    when_imported(stack, "tilelang.contrib.nvcc", stop_at_ptx)
    count_as_compiling(stack, "tvm_ffi.cpp.extension", "build_ninja")
    count_as_compiling(stack, "flashinfer.jit.cpp_ext", "run_ninja")

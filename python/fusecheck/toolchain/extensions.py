"""`load`: builds a CUDA extension from its unchanged sources, for the GPU or for the emulator."""

import contextlib
import ctypes
import dataclasses
import functools
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from types import BuiltinFunctionType, ModuleType
from typing import Any

from fusecheck.base import state
from fusecheck.base.errors import UsageError
from fusecheck.toolchain import emulator_build, engines, ninja, precompiled
from fusecheck.toolchain.request import Request

PathLike = str | os.PathLike[str]


@dataclasses.dataclass
class Extension:
    device: str
    file: str
    module: ModuleType | None


_loaded: dict[Request, Extension] = {}


def loaded() -> dict[Request, Extension]:
    return dict(_loaded)


def _load_for_gpu(request: Request) -> Extension:
    from torch.utils import cpp_extension

    if shutil.which("ninja") is None:  # PyTorch looks for it nowhere else
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(ninja.program().parent)])
    try:
        result = cpp_extension.load(
            request.name,
            list(request.sources),
            extra_cflags=list(request.cflags),
            extra_cuda_cflags=list(request.cuda_cflags),
            extra_ldflags=list(request.ldflags),
            extra_include_paths=list(request.include_paths),
            build_directory=request.build_directory,
            verbose=request.verbose,
            is_python_module=request.is_python_module,
        )
    except (RuntimeError, OSError, ImportError) as error:
        raise UsageError(f"the extension {request.name} does not build: {error}") from error
    if request.is_python_module:
        return Extension("cuda", str(result.__file__), result)
    return Extension("cuda", os.path.realpath(result), None)


def _load_for_emulator(request: Request) -> Extension:
    if state.holds_answer and precompiled.is_inline(request):
        with contextlib.suppress(UsageError):  # nvcc has the last word on what compiles
            return _build_and_load(precompiled.in_halves(request))
        precompiled.require_bindings(request)
    return _build_and_load(request)


def _build_and_load(request: Request) -> Extension:
    file = emulator_build.build(request)
    # Outside a worker the real CUDA runtime may have come first, and must not get these calls.
    flags = os.RTLD_NOW | (os.RTLD_DEEPBIND if state.notice_fd is None else 0)
    before = sys.getdlopenflags()
    sys.setdlopenflags(flags)
    try:
        if request.is_python_module:
            return Extension("emulator", str(file), engines.import_library(request.name, file))
        ctypes.CDLL(str(file), flags)
        return Extension("emulator", str(file), None)
    except (ImportError, OSError) as error:
        raise UsageError(
            f"the extension {request.name} was built, and does not load: {error}"
        ) from error
    finally:
        sys.setdlopenflags(before)


def provide(request: Request) -> Extension:
    if request not in _loaded:
        engines.require_match()
        on_gpu = engines.resolve_device() == "cuda"
        with state.compiling():
            _loaded[request] = _load_for_gpu(request) if on_gpu else _load_for_emulator(request)
    return _loaded[request]


def _member(request: Request, *names: str) -> Any:
    return functools.reduce(getattr, names, provide(request).module)


def origin_of(value: object) -> tuple[Request, list[str]] | None:
    """The extension that is or has this value, and the value's name in it."""
    if not isinstance(value, (ModuleType, BuiltinFunctionType, type)):
        return None
    name = value.__name__
    for request, extension in _loaded.items():
        if value is extension.module:
            return request, []
        if extension.module is not None and vars(extension.module).get(name) is value:
            return request, [name]
    return None


def reduce(value: object) -> Any:
    """For pickle: a worker loads the extension itself, for its own device."""
    origin = origin_of(value)
    return origin and (_member, (origin[0], *origin[1]))


def load(
    name: str,
    sources: PathLike | Sequence[PathLike],
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[PathLike] | None = None,
    build_directory: PathLike | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
) -> Any:
    """Takes the arguments of `torch.utils.cpp_extension.load`, and returns what that does.

    With no GPU it builds for the emulator, where only `check` can run the kernels. Builds are
    cached. A relative path that is not found is looked for beside the calling file.
    """
    if is_standalone or with_sycl or extra_sycl_cflags:
        raise UsageError("fusecheck.load builds neither programs nor SYCL")
    if not name.isidentifier():
        raise UsageError(f"an extension's name must be an identifier, and '{name}' is not")
    beside = Path(sys._getframe(1).f_globals.get("__file__") or "_").absolute().parent

    def found(path: PathLike) -> str:
        nearby = beside / path
        return os.path.abspath(nearby if not os.path.exists(path) and nearby.exists() else path)

    files = tuple(map(found, [sources] if isinstance(sources, (str, os.PathLike)) else sources))
    if missing := [file for file in files if not os.path.isfile(file)]:
        raise UsageError(
            f"the extension {name} has the source {missing[0]}, and there is no such file"
        )
    if not files:
        raise UsageError(f"the extension {name} has no sources")
    request = Request(
        name,
        files,
        tuple(extra_cflags or ()),
        tuple(extra_cuda_cflags or ()),
        tuple(extra_ldflags or ()),
        tuple(map(found, extra_include_paths or ())),
        os.path.abspath(build_directory) if build_directory else None,
        is_python_module,
        verbose,
    )
    extension = provide(request)
    return extension.module if is_python_module else extension.file

"""Carries a target from the user's process into a worker.

What a module defines is imported there again. Closures, and all that `__main__` or a notebook
defines, travel by value.
"""

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import io
import linecache
import marshal
import pickle
import sys
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fusecheck.base.errors import NotTransportable, UsageError
from fusecheck.toolchain import extensions


@dataclass
class Payload:
    path: list[str]
    files: dict[str, str | None]  # of the caller's modules, since not all can be found by name
    imports: list[str]  # for their side effects, such as registering operators
    sources: dict[str, Any]  # linecache's entries for notebook cells, which Triton reads
    extensions: list[bytes]
    libraries: list[str]
    operators: set[str]  # that the target may name
    has_triton_allocator: bool  # which tensor descriptors need, and the caller may have set
    target: bytes


def operators() -> set[str]:
    import torch

    return {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}


def _follow(root: str, names: str) -> Any:
    return functools.reduce(getattr, names.split("."), importlib.import_module(root))


def _rebuild_jit(function: Any, used: dict[str, Any], options: dict[str, Any]) -> Any:
    import triton

    function.__globals__.update(used)
    return triton.jit(**options)(function)


def _reduce_jit(kernel: Any) -> Any:
    names = kernel.fn.__qualname__
    held: Any = getattr(sys.modules.get(kernel.fn.__module__), names, None)
    while held is not kernel and hasattr(held, "fn"):  # under autotune and heuristics
        held, names = held.fn, names + ".fn"
    if held is kernel and kernel.fn.__module__ != "__main__":
        return _follow, (kernel.fn.__module__, names)
    # Triton reads the source, whose annotations name modules that the bytecode may not.
    used = {
        k: v
        for k, v in kernel.fn.__globals__.items()
        if isinstance(v, types.ModuleType) and f"{k}." in kernel.src
    }
    kept = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    return _rebuild_jit, (kernel.fn, used, {name: getattr(kernel, name) for name in kept})


def _viewed(tensor: Any, dtype: Any) -> Any:
    return tensor.view(dtype)


def _reduce(value: Any) -> Any:
    """For what cloudpickle cannot take apart."""
    import torch

    if isinstance(value, types.CodeType):
        return marshal.loads, (marshal.dumps(value),)  # cloudpickle would drop its file's name
    if type(value) is torch.Tensor and value.dtype in torch.storage._new_dtypes():
        # PyTorch pickles fp8 and its other newer dtypes, but cannot read them back.
        whole = getattr(torch, f"int{8 * value.itemsize}")
        return _viewed, (value.detach().view(whole), value.dtype)
    if isinstance(value, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return _follow, ("torch", f"ops.{value}")
    if value is torch.ops:
        return _follow, ("torch", "ops")
    if isinstance(value, torch._ops._OpNamespace):
        return _follow, ("torch", f"ops.{value.name}")
    if isinstance(value, torch.library.CustomOpDef):
        return _reduce(value._opoverload)
    triton = sys.modules.get("triton")
    if triton is not None and isinstance(value, triton.JITFunction):
        return _reduce_jit(value)
    return extensions.reduce(value)


def _dumps(value: object) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            return _reduce(value) or super().reducer_override(value)

    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


def _imports(scope: dict[str, Any]) -> list[str]:
    if scope["__name__"] != "__main__":
        return [scope["__name__"]] if scope["__name__"] in sys.modules else []
    modules = (value for value in scope.values() if type(value) is types.ModuleType)
    return [
        module.__name__
        for module in modules
        if getattr(module, "__spec__", None) and module.__name__ in sys.modules
    ]


def _has_triton_allocator() -> bool:
    allocation = sys.modules.get("triton.runtime._allocation")
    return allocation is not None and type(allocation._allocator.get()).__name__ != "NullAllocator"


def pack(target: object, scope: dict[str, Any]) -> bytes:
    """`scope` is the caller's globals."""
    import torch

    try:
        pickled = _dumps(target)
    except Exception as error:
        raise NotTransportable(f"{type(error).__name__}: {error}") from error
    loaded = extensions.loaded()
    payload = Payload(
        path=list(sys.path),
        files={
            name: getattr(module, "__dict__", {}).get("__file__")
            for name, module in list(sys.modules.items())
        },
        imports=_imports(scope),
        sources={
            name: entry
            for name, entry in linecache.cache.items()
            if len(entry) == 4 and entry[1] is None and name.encode() in pickled
        },
        extensions=[pickle.dumps(request) for request in loaded],
        libraries=sorted(torch.ops.loaded_libraries - {entry.file for entry in loaded.values()}),
        operators={
            name
            for name in operators()
            if all(part.encode() in pickled for part in name.split("::"))
        },
        target=pickled,
        has_triton_allocator=_has_triton_allocator(),
    )
    return pickle.dumps(payload)


class _CallersModules(importlib.abc.MetaPathFinder):
    def __init__(self, files: dict[str, str | None]) -> None:
        self.files = files

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if any(other.startswith(name + ".") for other in self.files) and not self.files.get(name):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        file = self.files.get(name)
        return importlib.util.spec_from_file_location(name, file) if file else None


def unpack(payload: Payload) -> Any:
    import torch

    sys.meta_path.append(_CallersModules(payload.files))
    linecache.cache.update(payload.sources)
    try:
        for request in payload.extensions:
            extensions.provide(pickle.loads(request))
        for name in payload.imports:
            importlib.import_module(name)
        for library in payload.libraries:
            torch.ops.load_library(library)
        target = pickle.loads(payload.target)
        if payload.has_triton_allocator:
            importlib.import_module("triton").set_allocator(
                lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda")
            )
    except UsageError:
        raise
    except BaseException as error:
        raise NotTransportable(f"{type(error).__name__}: {error}") from error
    if missing := payload.operators - operators():
        raise NotTransportable(f"no import defines the operator {min(missing)}")
    return target

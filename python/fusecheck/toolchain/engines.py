"""Chooses the device, and loads its engine if that fits this Python and its PyTorch."""

import functools
import importlib.util
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

from fusecheck.base import paths, state
from fusecheck.base.errors import UsageError
from fusecheck.toolchain import first_use

REBUILD = "run scripts/setup with this Python as FUSECHECK_PYTHON, or install fusecheck with pip"


def compiled(name: str) -> Path:
    """A library that depends on PyTorch."""
    return first_use.provide(name) if paths.is_wheel() else paths.libraries / name


def _describe(version: str, cuda: str | None) -> str:
    flavour = f"for CUDA {cuda.partition('.')[0]}" if cuda else "for the CPU"
    return f"PyTorch {version.partition('+')[0]} {flavour}"


def require_match() -> None:
    """PyTorch's C++ interface changes with each release, so only the same one will do."""
    if paths.is_wheel():
        return
    built = paths.build()
    if (python := sysconfig.get_python_version()) != built["python"]:
        raise UsageError(
            f"fusecheck was built for Python {built['python']}, and this is {python}; {REBUILD}"
        )
    wanted = _describe(built["torch"], built["torch_cuda"])
    try:
        import torch
    except (ImportError, OSError) as error:
        raise UsageError(f"fusecheck needs {wanted}, which does not import: {error}") from error
    if (found := _describe(torch.__version__, paths.torch_version()["cuda"])) != wanted:
        raise UsageError(
            f"fusecheck was built for {wanted}, and {sys.executable} has {found}; "
            f"install that PyTorch, or {REBUILD}"
        )


def import_library(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def engine(device: str) -> ModuleType:
    """The C++ engine, linked with one device."""
    require_match()
    file = compiled(f"_{device}.so")
    importlib.import_module("torch")
    try:
        return import_library(f"_{device}", file)
    except ImportError as error:
        remedy = f"delete {file.parent}" if paths.is_wheel() else REBUILD
        raise UsageError(
            f"fusecheck was built for another build of this PyTorch version ({error}); {remedy}"
        ) from error


@functools.cache
def has_gpu() -> bool:
    import torch

    return (
        paths.is_wheel() or (paths.libraries / "_cuda.so").exists()
    ) and torch.cuda.is_available()


def resolve_device(wanted: str = "auto") -> str:
    wanted = str(state.device or state.overrides.get("device", wanted)).lower()
    if wanted not in ("auto", "cuda", "emulator"):
        raise UsageError(f"unknown device '{wanted}'; there are auto, cuda and emulator")
    if wanted != "auto":
        return wanted
    return "cuda" if "gpu" not in state.overrides and has_gpu() else "emulator"


def emulate_here(gpu: str | None) -> None:
    """Chooses the emulated GPU of a process that is no worker."""
    name = str(state.overrides.get("gpu", gpu or "h100"))
    if not engine("emulator").set_gpu(name):
        raise UsageError(f"a target that runs in this process takes one GPU, and not '{name}'")

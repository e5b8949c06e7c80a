"""Finds the compiled parts, and checks that they fit this Python and its PyTorch."""

import ctypes
import functools
import importlib.util
import json
import os
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import UsageError

PACKAGE = Path(__file__).resolve().parent
REBUILD = "run scripts/setup with this Python as FUSECHECK_PYTHON, or install fusecheck with pip"


def _default_libraries() -> Path:
    checkout = Path(os.environ.get("FUSECHECK_BUILD_DIR", PACKAGE.parents[1] / "build"))
    # An editable install keeps its compiled parts in a second folder of the package.
    folders = map(Path, sys.modules["fusecheck"].__path__)
    return next((f for f in folders if (f / "bin").is_dir()), checkout) / "lib" / "fusecheck"


libraries = _default_libraries()  # a worker is told its driver's


@functools.cache
def build() -> dict[str, Any]:
    """What describe_build.py wrote, or for a wheel cmake/install.cmake."""
    try:
        described: dict[str, Any] = json.loads((libraries / "build.json").read_text())
    except OSError as error:
        raise UsageError(
            f"fusecheck's compiled parts are not in {libraries}; "
            "install it with pip, or build it with scripts/run"
        ) from error
    if described["extras"] and described["extras"] not in sys.path:
        sys.path.append(described["extras"])
    return described


def is_wheel() -> bool:
    """A wheel was built with no PyTorch."""
    return "torch" not in build()


@functools.cache
def torch_folder() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise UsageError(f"fusecheck needs PyTorch, and {sys.executable} has none")
    return Path(spec.origin).parent


def torch_has_cuda() -> bool:
    """Without importing it."""
    return bool(importlib.util.find_spec("torch")) and (
        (torch_folder() / "lib/libtorch_cuda.so").exists()
    )


def compiled(name: str) -> Path:
    """A library that depends on PyTorch."""
    if not is_wheel():
        return libraries / name
    from . import _first_use

    return _first_use.provide(name)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusecheck"
    return Path(os.environ.get("FUSECHECK_CACHE_DIR") or default).absolute()


def driver() -> str:
    build()
    return str(libraries.parents[1] / "bin" / "fusecheck")


def driver_environment() -> dict[str, str]:
    script = str(PACKAGE / "_worker.py")
    # A check that an audited command makes is not audited itself.
    own = {
        name: text for name, text in os.environ.items() if not name.startswith("FUSECHECK_AUDIT")
    }
    if is_wheel() and torch_has_cuda():
        own["FUSECHECK_TORCH_HAS_CUDA"] = "1"
    return own | {"FUSECHECK_PYTHON": sys.executable, "FUSECHECK_WORKER_SCRIPT": script}


def _describe(version: str, cuda: str | None) -> str:
    flavour = f"for CUDA {cuda.partition('.')[0]}" if cuda else "for the CPU"
    return f"PyTorch {version.partition('+')[0]} {flavour}"


def require_match() -> None:
    """PyTorch's C++ interface changes with each release, so only the same one will do."""
    if is_wheel():
        return
    built = build()
    if (python := sysconfig.get_python_version()) != built["python"]:
        raise UsageError(
            f"fusecheck was built for Python {built['python']}, and this is {python}; {REBUILD}"
        )
    wanted = _describe(built["torch"], built["torch_cuda"])
    try:
        import torch
    except (ImportError, OSError) as error:
        raise UsageError(f"fusecheck needs {wanted}, which does not import: {error}") from error
    if (found := _describe(torch.__version__, torch.version.cuda)) != wanted:
        raise UsageError(
            f"fusecheck was built for {wanted}, and {sys.executable} has {found}; "
            f"install that PyTorch, or {REBUILD}"
        )


@functools.cache
def emulator_runtime(mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    return ctypes.CDLL(str(libraries / "libfusecheck_emulator.so"), mode)


def replace_cuda() -> None:
    """Before PyTorch brings the real runtime, so that all calls of it come to the emulator."""
    assert "torch" not in sys.modules
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    emulator_runtime(ctypes.RTLD_GLOBAL)
    ctypes.CDLL(str(libraries / "libfusecheck_driver.so"))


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
        remedy = f"delete {file.parent}" if is_wheel() else REBUILD
        raise UsageError(
            f"fusecheck was built for another build of this PyTorch version ({error}); {remedy}"
        ) from error


@functools.cache
def has_gpu() -> bool:
    import torch

    return (is_wheel() or (libraries / "_cuda.so").exists()) and torch.cuda.is_available()

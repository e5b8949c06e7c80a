"""Finds the compiled parts, PyTorch and the cache."""

import ctypes
import functools
import importlib.util
import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any

from fusecheck.base.errors import UsageError

PACKAGE = Path(__file__).resolve().parents[1]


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


@functools.cache
def torch_version() -> dict[str, Any]:
    """What `torch.version` has, without importing PyTorch."""
    return runpy.run_path(str(torch_folder() / "version.py"))


def torch_has_cuda() -> bool:
    """Without importing it."""
    return bool(importlib.util.find_spec("torch")) and (
        (torch_folder() / "lib/libtorch_cuda.so").exists()
    )


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusecheck"
    return Path(os.environ.get("FUSECHECK_CACHE_DIR") or default).absolute()


def driver() -> str:
    build()
    return str(libraries.parents[1] / "bin" / "fusecheck")


def driver_environment() -> dict[str, str]:
    script = str(PACKAGE / "worker/main.py")
    # A check that an audited command makes is not audited itself.
    own = {
        name: text for name, text in os.environ.items() if not name.startswith("FUSECHECK_AUDIT")
    }
    if is_wheel() and torch_has_cuda():
        own["FUSECHECK_TORCH_HAS_CUDA"] = "1"
    return own | {"FUSECHECK_PYTHON": sys.executable, "FUSECHECK_WORKER_SCRIPT": script}


@functools.cache
def emulator_runtime(mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    return ctypes.CDLL(str(libraries / "libfusecheck_emulator.so"), mode)


def replace_cuda() -> None:
    """Before PyTorch brings the real runtime, so that all calls of it come to the emulator."""
    assert "torch" not in sys.modules
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    emulator_runtime(ctypes.RTLD_GLOBAL)
    for name in ("driver", "nvml"):
        ctypes.CDLL(str(libraries / f"libfusecheck_{name}.so"))

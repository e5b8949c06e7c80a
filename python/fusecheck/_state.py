"""What the current process is doing, for the parts that behave differently in a worker."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import _install
from ._errors import UsageError

if TYPE_CHECKING:
    from ._target import Target

# In a worker, and in a caller while it is its own worker.
engine: ModuleType | None = None
device: str | None = None
notice_fd: int | None = None
# While pytest has lent the emulator to a test. Closing it takes the emulator back.
loan: contextlib.ExitStack | None = None
# While a worker loads a file, `check` only adds its target to this.
captured: "list[Target] | None" = None

# From pytest's command line. They win over the arguments of `check`.
overrides: dict[str, Any] = {}
# Each check's record goes here if the pytest plugin has put a list there.
records: list[dict[str, Any]] | None = None


def resolve_device(wanted: str = "auto") -> str:
    wanted = str(device or overrides.get("device", wanted)).lower()
    if wanted not in ("auto", "cuda", "emulator"):
        raise UsageError(f"unknown device '{wanted}'; there are auto, cuda and emulator")
    if wanted != "auto":
        return wanted
    return "cuda" if "gpu" not in overrides and _install.has_gpu() else "emulator"


def emulate_here(gpu: str | None) -> None:
    """Chooses the emulated GPU of a process that is no worker."""
    name = str(overrides.get("gpu", gpu or "h100"))
    if not _install.engine("emulator").set_gpu(name):
        raise UsageError(f"a target that runs in this process takes one GPU, and not '{name}'")


def notify(text: str) -> None:
    """Tells the user, also from a worker, whose stderr is only a log."""
    line = f"fusecheck: {text}\n"
    if notice_fd is None:
        sys.stderr.write(line)
    else:
        os.write(notice_fd, line.encode(errors="replace"))


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Time spent in here is no hang."""
    held = engine
    if held is not None:
        held.compiling(1)
    try:
        yield
    finally:
        if held is not None:
            held.compiling(-1)


def counted_as_compiling(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with compiling():
            return function(*args, **kwargs)

    return call


def patch(stack: contextlib.ExitStack, owner: Any, name: str, value: Any) -> None:
    """Sets an attribute until the stack closes."""
    if name in vars(owner):
        stack.callback(setattr, owner, name, vars(owner)[name])
    else:
        stack.callback(delattr, owner, name)
    setattr(owner, name, value)

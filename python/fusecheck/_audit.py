"""Sets up a Python process of an audited command: its device, and the recording of its calls."""

import contextlib
import functools
import importlib
import os
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from . import _cute_dsl, _install
from ._imports import when_imported

if TYPE_CHECKING:
    from ._recorder import Recorder

# Never closed, so the changes last as long as the process.
_changes = contextlib.ExitStack()


@functools.cache
def _recorder() -> "Recorder":
    from ._recorder import Recorder

    device = os.environ["FUSECHECK_AUDIT_DEVICE"]
    emulator = _install.engine(device) if device == "emulator" else None
    return Recorder(Path(os.environ["FUSECHECK_AUDIT"]), emulator)


def _intercept_named(name: str, module: ModuleType) -> None:
    importlib.import_module("torch")  # for _set_up, if the module has not
    from ._interception import intercept_member

    intercept_member(_recorder(), module, name)


def _set_up(_: ModuleType) -> None:
    from . import _builders, _host, _interception, _state

    device = _state.device = os.environ["FUSECHECK_AUDIT_DEVICE"]
    engine = _install.engine(device)
    if device == "emulator":
        engine.attach()
        _host.install(_changes, engine, device)
        _builders.install(_changes, engine)
    # The process that reads the recordings has no folder to record into.
    if "FUSECHECK_AUDIT" in os.environ:
        _interception.install(_changes, _recorder())


def start() -> None:
    _install.libraries = Path(os.environ["FUSECHECK_AUDIT_LIBRARIES"])
    _install.build()
    if os.environ["FUSECHECK_AUDIT_DEVICE"] == "emulator":
        os.environ.pop("TRITON_INTERPRET", None)
        _install.replace_cuda()
        _cute_dsl.set_variables()
    when_imported(_changes, "torch", _set_up)
    for path in os.environ.get("FUSECHECK_AUDIT_OPERATIONS", "").split():
        module, _, name = path.rpartition(".")
        when_imported(_changes, module, functools.partial(_intercept_named, name))

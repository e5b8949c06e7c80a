"""Sets up a Python process of an audited command: its device, and the recording of its calls."""

import contextlib
import os
from pathlib import Path
from types import ModuleType

from . import _install
from ._imports import when_imported

# Never closed, so the changes last as long as the process.
_changes = contextlib.ExitStack()


def _set_up(_: ModuleType) -> None:
    from . import _builders, _host, _interception, _recorder, _state

    device = _state.device = os.environ["FUSECHECK_AUDIT_DEVICE"]
    engine = _install.engine(device)
    if device == "emulator":
        engine.attach()
        _host.install(_changes, engine, device)
        _builders.install(_changes, engine)
    # The process that reads the recordings has no folder to record into.
    if folder := os.environ.get("FUSECHECK_AUDIT"):
        recorder = _recorder.Recorder(Path(folder), engine if device == "emulator" else None)
        _interception.install(_changes, recorder, os.environ["FUSECHECK_AUDIT_OPERATIONS"].split())


def start() -> None:
    _install.libraries = Path(os.environ["FUSECHECK_AUDIT_LIBRARIES"])
    _install.build()
    if os.environ["FUSECHECK_AUDIT_DEVICE"] == "emulator":
        os.environ.pop("TRITON_INTERPRET", None)
        _install.replace_cuda()
    when_imported(_changes, "torch", _set_up)

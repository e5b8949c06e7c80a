"""Sets up a Python process of an audited command: its device, and the recording of its calls."""

import contextlib
import functools
import importlib
import json
import os
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fusecheck.adapters import environment
from fusecheck.base import paths, state
from fusecheck.base.imports import when_imported
from fusecheck.toolchain import engines

if TYPE_CHECKING:
    from fusecheck.audit.recorder import Recorder

# Never closed, so the changes last as long as the process.
_changes = contextlib.ExitStack()
_OPTIONS: dict[str, Any] = json.loads(os.getenv("FUSECHECK_AUDIT_OPTIONS", "{}"))
_FIRST_FOLDER = os.getcwd()
_recorders: list["Recorder"] = []


def _intercept_named(name: str, module: ModuleType) -> None:
    importlib.import_module("torch")  # for _set_up, if the module has not
    from fusecheck.audit.interception import intercept_member

    intercept_member(_recorders[0], module, name)


def _set_up(_: ModuleType) -> None:
    from fusecheck.audit import interception, offering, plain_functions, serving, specialized
    from fusecheck.audit.launches import Launches
    from fusecheck.audit.recorder import Recorder
    from fusecheck.worker import host

    device = state.device = os.environ["FUSECHECK_AUDIT_DEVICE"]
    state.audits = True
    engine = engines.engine(device)
    os.register_at_fork(after_in_child=engine.drop_openmp_claim)
    adapters = None
    if device == "emulator":
        engine.start_autograd_without_threads()
        engine.emulate_copy_routine()
        engine.attach()
        adapters = host.install(_changes, engine, device, True, on_failure=engine.unsupported)
    launches = Launches(_changes, engine, device)
    server = serving.Server(engine, device, adapters, launches)
    outlet = offering.Outlet(Path(os.environ["FUSECHECK_AUDIT"]), _FIRST_FOLDER, server)
    recorder = Recorder(outlet, launches, _OPTIONS)
    _recorders.append(recorder)
    interception.install(_changes, recorder)
    specialized.install(_changes)
    plain_functions.install(engine, recorder)


def start() -> None:
    paths.libraries = Path(os.environ["FUSECHECK_AUDIT_LIBRARIES"])
    paths.build()
    if os.environ["FUSECHECK_AUDIT_DEVICE"] == "emulator":
        os.environ.pop("TRITON_INTERPRET", None)
        paths.replace_cuda()
        environment.set_for_cute_dsl()
    when_imported(_changes, "torch", _set_up)
    for path in _OPTIONS.get("operations", []):
        if not set(path) & set("*?["):
            module, _, name = path.rpartition(".")
            when_imported(_changes, module, functools.partial(_intercept_named, name))

"""Python's side of a worker: sets the device up, declares the targets, and describes exceptions."""

import contextlib
import importlib.util
import traceback
from collections.abc import Callable
from types import ModuleType, TracebackType

import torch

from . import _builders, _compile, _declare, _emulated_cuda, _error_text, _install, _state
from ._errors import BadResult, UsageError
from ._imports import count_imports_as_progress
from ._target import Target


def install(stack: contextlib.ExitStack, engine: ModuleType, device: str) -> None:
    """Has PyTorch and Triton use the engine's device."""
    _state.patch(stack, _state, "engine", engine)
    _state.patch(stack, _state, "device", device)
    count_imports_as_progress(stack)
    if device == "emulator":
        _emulated_cuda.install(stack, engine)
    _compile.install(stack, device)
    if importlib.util.find_spec("triton") is not None:
        from . import _triton

        _triton.install(stack, engine, device)


def _uses_triton() -> bool:
    if importlib.util.find_spec("triton") is None:
        return False
    from . import _triton

    return _triton.has_kernels()


class Host:
    def __init__(self, device: str, find_targets: Callable[[], list[Target]]) -> None:
        self.device = device
        self.engine = _install.engine(device)
        self.find_targets = find_targets
        self.interruption: BaseException | None = None

    def serve(self) -> None:
        """Never returns."""
        with contextlib.ExitStack() as stack:
            install(stack, self.engine, self.device)
            if self.device == "emulator":
                _builders.install(stack, self.engine)
            _state.notice_fd = self.engine.NOTICE_FD
            self.engine.serve(self)

    def serve_here(self, socket: int, page: int) -> None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng(devices=[0] if self.device == "cuda" else []))
            install(stack, self.engine, self.device)
            self.engine.serve_in_caller(self, socket, page)
        if self.interruption is not None:
            raise self.interruption

    def load(self) -> None:
        """Called by the engine."""
        try:
            with contextlib.ExitStack() as stack:
                _state.patch(stack, _state, "captured", [])
                targets = self.find_targets()
            compiles = _uses_triton()
            for target in targets:
                _declare.declare(self.engine, target, compiles)
        except (UsageError, self.engine.InputError):
            raise
        except Exception as error:
            raise UsageError("".join(traceback.format_exception(error, limit=-8))) from error

    def describe(self, error: BaseException, trace: TracebackType | None) -> tuple[str, str, str]:
        """Called by the engine, for the exception's form, its message, and where it was raised."""
        if isinstance(error, KeyboardInterrupt):
            self.interruption = error
            return "usage", "interrupted", ""
        if isinstance(error, (UsageError, self.engine.InputError)):
            return "usage", str(error), ""
        if isinstance(error, BadResult):
            return "result", str(error), ""
        if self.device == "emulator" and type(error).__module__.startswith("triton."):
            from ._triton_driver import beyond_emulator

            if what := beyond_emulator(error):
                self.engine.unsupported(what)
        message = _error_text.message_of(error, trace).encode(errors="replace").decode()
        form = "raised" if _error_text.is_deliberate(error, trace) else "accident"
        return form, message, _error_text.source_of(error, trace)

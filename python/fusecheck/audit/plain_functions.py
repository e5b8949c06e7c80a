"""Finds the plain functions that launch kernels, which nothing marks as operations.

The engine shows this module each call of the user's code. Of the calls around a launch that take
tensors, the outermost is the operation, except that a library's function goes before a test's
helper or a module's method. A function that calls a module or runs backward is a whole program.
"""

import atexit
import collections
import contextlib
import fnmatch
import inspect
import re
import sys
import threading
from dataclasses import dataclass, field
from types import CellType, FrameType, FunctionType, ModuleType
from typing import Any

import torch

from fusecheck.audit import arguments
from fusecheck.audit.interception import is_users
from fusecheck.audit.recorder import Recorder
from fusecheck.audit.recording import Operation, Recording, Writes, digest
from fusecheck.audit.specialized import general_form

_OF_PROGRAMS = (
    torch.nn.Module._call_impl.__code__,
    torch.autograd.backward.__code__,
    torch.autograd.grad.__code__,
)
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_TEST_CODE = re.compile(r"^__main__$|(^|[._])(tests?|testing|conftest)([._]|$)")
_MOST_IDLE_FORMS = 32  # of a function that launches nothing, which are copied in case it does
_MOST_WAITING = 16
_WRAPPED = ("__wrapped__", "fn", "func", "kernel")  # where an object keeps its function
# Of a function. The lower goes first.
_NAMED, _LIBRARY, _HELPER, _NONE = range(4)


def _arguments_of(frame: FrameType, values: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    code = frame.f_code
    names = iter(code.co_varnames)
    args = [values[next(names)] for _ in range(code.co_argcount)]
    kwargs = {name: values[name] for name in [next(names) for _ in range(code.co_kwonlyargcount)]}
    if code.co_flags & inspect.CO_VARARGS:
        args += values[next(names)]
    if code.co_flags & inspect.CO_VARKEYWORDS:
        kwargs |= values[next(names)]
    return tuple(args), kwargs


def _function_of(frame: FrameType, values: dict[str, Any]) -> FunctionType:
    """A frame does not name its function, but holds all that makes one."""
    code = frame.f_code
    known = frame.f_globals.get(code.co_name)
    if type(known) is FunctionType and known.__code__ is code and not code.co_freevars:
        return known
    cells = (CellType(values[name]) if name in values else CellType() for name in code.co_freevars)
    return FunctionType(code, frame.f_globals, closure=tuple(cells))


def _wrapped_by(holder: Any) -> Any:
    """The innermost function, or the first of Triton's objects on the way to it."""
    for _ in range(8):
        if type(holder).__module__.startswith("triton."):
            return holder
        own = getattr(holder, "__dict__", {})
        if (inner := next((own[name] for name in _WRAPPED if name in own), None)) is None:
            break
        holder = inner
    return holder if type(holder) is FunctionType else None


def _namesake(function: FunctionType, args: tuple[Any, ...]) -> FunctionType | None:
    """A decorator's wrapper, or an object that stands for a function, goes by that one's name.

    None says that it only passes a kernel its arguments, which are then no caller's choice.
    """
    code = function.__code__
    if not code.co_flags & inspect.CO_VARARGS:
        return function
    holders = list(args[: min(code.co_argcount, 1)])
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            holders.append(cell.cell_contents)
    found = next((inner for inner in map(_wrapped_by, holders) if inner is not None), function)
    return found if type(found) is FunctionType else None


@dataclass
class _Open:
    """A call that has not returned."""

    recording: Recording
    rank: int
    is_program: bool = False
    kernels: set[str] = field(default_factory=set)
    faulted: bool = False
    # The operations that it has called, which it may stand for.
    inner_rank: int = _NONE
    waiting: dict[tuple[str, str], Recording] = field(default_factory=dict)


class _Stack(threading.local):
    def __init__(self) -> None:
        self.calls: list[_Open] = []


class Watcher:
    def __init__(self, engine: ModuleType, recorder: Recorder) -> None:
        self.engine, self.recorder = engine, recorder
        self.stack = _Stack()
        # By name: the forms of calls that were copied and not kept.
        self.idle: dict[str, set[str]] = collections.defaultdict(set)

    def __call__(self, *_: Any) -> None:
        """As a profiler, it starts the engine's in its place."""
        if self.recorder.launches.emulator is not None:
            torch._C._set_multithreading_enabled(False)  # autograd has no threads to turn to
        self.engine.watch_calls(self if self.recorder.copies_calls() else None)

    def watches(self, frame: FrameType) -> bool:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if code in _OF_PROGRAMS:
            return True
        if not isinstance(module, str) or code.co_flags & _RESUMABLE:
            return False
        if not is_users(module) and general_form(code) is None:
            return False
        is_test = code.co_name.startswith("test") and _TEST_CODE.search(module)
        return not is_test and code.co_name not in (
            "<module>",
            "__init__",
            "<listcomp>",
            "<dictcomp>",
        )

    def enter(self, frame: FrameType) -> bool | None:
        """Whether `leave` must follow. None says that the call takes no tensor."""
        if self.recorder.is_busy():
            return False
        if frame.f_code in _OF_PROGRAMS:
            # A compiler may call modules too, but with fake tensors.
            if self.stack.calls and arguments.tensors_in(list(frame.f_locals.values())):
                self._note_program()
            return False
        if torch._C._dynamo.eval_frame.get_eval_frame_callback() or torch.compiler.is_compiling():
            return False
        # Nothing says yet that it is an operation. If it is, its kernels stay merely watched.
        with contextlib.suppress(Exception):
            values = dict(frame.f_locals)
            args, kwargs = _arguments_of(frame, values)
            if not any(map(arguments.tensors_in, (*args, *kwargs.values()))):
                return None
            return self._open(_function_of(frame, values), args, kwargs)
        return False

    def _operation_of(
        self, function: FunctionType, shown: FunctionType, args: tuple[Any, ...]
    ) -> tuple[Operation, int]:
        module, code = shown.__module__ or "__main__", function.__code__
        own = getattr(shown.__code__, "co_qualname", shown.__qualname__)
        own = own.rpartition("<locals>.")[2]
        general = general_form(code)
        has_name = module != "__main__" and general is None
        name = f"{module}.{own}" if has_name else own
        importable = has_name and shown.__globals__.get(own) is function
        importable |= has_name and shown is not function and own in shown.__globals__
        operation = Operation(
            name,
            general or function,
            [module, function.__globals__["__name__"]],
            Writes.FREELY,
            (module, own)
            if importable and code.co_argcount * (shown is not function) == 0
            else None,
            [*code.co_varnames[: code.co_argcount], *_parameters_of(shown, function)],
            variant=digest(repr([shown.__code__.co_code, shown.__code__.co_names])),
        )
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in self.recorder.patterns):
            return operation, _NAMED
        is_method = bool(args) and isinstance(args[0], torch.nn.Module)
        return operation, _HELPER if is_method or _TEST_CODE.search(
            function.__globals__["__name__"]
        ) else _LIBRARY

    def _open(self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        if (shown := _namesake(function, args)) is None:
            return False
        operation, rank = self._operation_of(function, shown, args)
        if (recording := self.recorder.begin(operation, args, kwargs)) is None:
            return False
        self._collect_launches()
        idle = self.idle[operation.name]
        is_new = recording.form not in idle and len(idle) < _MOST_IDLE_FORMS
        if self.recorder.is_reached(recording) or (is_new and self.recorder.wants(recording)):
            recording.copy_arguments()
            self.recorder.launches.take()
        self.stack.calls.append(_Open(recording, rank))
        return True

    def _collect_launches(self) -> None:
        kernels, faulted = self.recorder.take_launches()
        for call in self.stack.calls if kernels or faulted else ():
            call.kernels |= kernels
            call.faulted |= faulted

    def _note_program(self) -> None:
        for call in self.stack.calls:
            if not call.is_program and call.rank != _NAMED:
                call.is_program = True
                self._pass_on(call.inner_rank, call.waiting)

    def leave(self, result: Any, has_raised: bool) -> None:
        self._collect_launches()
        call = self.stack.calls.pop()
        recording = call.recording
        name = recording.operation.name
        with self.recorder.harmless(name):
            is_reached = self.recorder.is_reached(recording)
            may_be = call.rank == _NAMED or (bool(call.kernels) and not call.is_program)
            may_be = may_be and call.rank <= call.inner_rank and not has_raised
            if is_reached or may_be:
                recording.kernels = call.kernels
                recording.note_result(result)
                self.recorder.launches.take()
            if is_reached:
                self.recorder.keep(recording)
            writes = recording.call.roles if recording.call else call.inner_rank == _NONE
            if recording.call is not None:
                self.idle[name].add(recording.form)
            if not may_be or not (writes or arguments.judged_in(result)):
                self._pass_on(call.inner_rank, call.waiting)
            else:
                # A call in whose launch a checker has found something is reported already.
                self._pass_on(
                    call.rank, {} if call.faulted else {(name, recording.form): recording}
                )

    def _pass_on(self, rank: int, waiting: dict[tuple[str, str], Recording]) -> None:
        """To the nearest call that may yet stand for these, or else to the recorder."""
        for outer in self.stack.calls:
            outer.inner_rank = min(outer.inner_rank, rank)
        rivals = [c for c in self.stack.calls if not c.is_program and c.rank <= rank]
        for key, recording in list(waiting.items()):
            del waiting[key]
            if rivals and (key in rivals[-1].waiting or len(rivals[-1].waiting) < _MOST_WAITING):
                rivals[-1].waiting.setdefault(key, recording)
                continue
            self.idle.pop(key[0], None)
            with self.recorder.harmless(key[0]):
                self.recorder.keep(recording)


def _parameters_of(shown: FunctionType, function: FunctionType) -> tuple[str, ...]:
    """What a wrapper passes on."""
    return shown.__code__.co_varnames[: shown.__code__.co_argcount] * (shown is not function)


def install(engine: ModuleType, recorder: Recorder) -> None:
    watcher = Watcher(engine, recorder)
    watcher()
    threading.setprofile(watcher)
    atexit.register(sys.setprofile, None)  # before its modules are taken apart

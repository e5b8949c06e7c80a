"""Follows the command's calls of operations, and hands the chosen ones to the outlet."""

import collections
import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

from fusecheck.audit import describing
from fusecheck.audit.arguments import Arguments
from fusecheck.audit.launches import Launches
from fusecheck.audit.offering import Outlet
from fusecheck.audit.recording import TOO_LARGE, UNUSABLE, Operation, Recording, large_tables
from fusecheck.audit.selection import Selection
from fusecheck.targets.target import Function


class _Thread(threading.local):
    busy = False  # inside an operation, of which all that it calls is a part

    def __init__(self) -> None:
        # Launches outside any such operation, since a plain function last looked.
        self.kernels: set[str] = set()
        self.faulted = False


class Recorder:
    def __init__(self, outlet: Outlet, launches: Launches, options: dict[str, Any]) -> None:
        self.outlet, self.launches = outlet, launches
        # The operation and the number of the call, if the command runs only to make that again.
        self.wanted: list[Any] | None = options.get("wanted")
        self.patterns: list[str] = options.get("operations", [])
        self.varies = options.get("varies", True)
        self.shapes = describing.Shapes(outlet.folder) if options.get("emits") else None
        self.selections: dict[str, Selection] = collections.defaultdict(Selection)
        self.counts: collections.Counter[str] = collections.Counter()  # of calls in this test
        self.test = ""
        self.thread = _Thread()

    def is_busy(self) -> bool:
        return self.thread.busy or self.outlet.server.is_serving

    def copies_calls(self) -> bool:
        return self.varies or self.shapes is not None

    def take_launches(self) -> tuple[set[str], bool]:
        kernels, faulted = self.launches.take()
        thread = self.thread
        taken = kernels | thread.kernels, faulted or thread.faulted
        thread.kernels, thread.faulted = set(), False
        return taken

    @contextlib.contextmanager
    def inside(self, name: str, backward: bool = False) -> Iterator[None]:
        """What is launched in here is no plain function's."""
        earlier = self.take_launches()
        self.thread.busy = True
        self.launches.attribute_to(name, backward)
        try:
            yield
        finally:
            self.launches.attribute_to("")
            self.launches.take()
            self.thread.busy = False
            self.thread.kernels, self.thread.faulted = earlier

    @contextlib.contextmanager
    def harmless(self, name: str) -> Iterator[None]:
        """An exception in here costs the operation its verdict, and the command nothing."""
        try:
            yield
        except Exception as error:
            said = str(error).partition("\n")[0]
            self.outlet.announce(name, f"recording one raises {type(error).__name__}: {said}")

    def begin(
        self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Recording | None:
        """None if it takes no tensor on the GPU."""
        arguments = Arguments(args, kwargs, operation.parameters)
        if not arguments.tensors:
            return None
        if tables := large_tables(arguments.tensors.values()) + arguments.irreplaceable:
            arguments = Arguments(args, kwargs, operation.parameters, tables)
        if (test := os.getenv("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]) != self.test:
            self.test, self.counts = test, collections.Counter()
        self.counts[operation.name] += 1
        return Recording(operation, self.counts[operation.name], arguments)

    def is_reached(self, recording: Recording) -> bool:
        return self.wanted == [recording.operation.name, recording.number]

    def wants(self, recording: Recording) -> bool:
        if self.wanted is not None:
            return self.is_reached(recording)
        return self.selections[recording.operation.name].rival_of(recording) is not None

    def keep(self, recording: Recording) -> None:
        """Once the call has returned. One that raises is no example of a valid one."""
        name = recording.operation.name
        if self.is_reached(recording):
            self.outlet.become_worker(recording)
        if self.shapes is not None:
            self.shapes.add(recording)
        if self.wanted is not None:
            return
        rival = self.selections[name].rival_of(recording) if recording.call else None
        if rival is not None:
            self.selections[name].keep(recording, rival)
        if rival is not None and self.varies:
            self.outlet.offer(recording, rival, self.test, self.patterns)
        elif recording.cost == UNUSABLE and self.varies:
            self.outlet.announce(name, TOO_LARGE, recording.kernels)

    def call(
        self, operation: Operation, run: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if self.is_busy():
            return run(*args, **kwargs)
        recording = None
        with self.inside(operation.name):
            with self.harmless(operation.name):
                begun = self.begin(operation, args, kwargs) if self.copies_calls() else None
                if begun is not None and self.wants(begun):
                    begun.copy_arguments()
                recording = begun
            self.launches.take()
            result = run(*args, **kwargs)
            with self.harmless(operation.name):
                if recording is not None:
                    recording.kernels = self.launches.take()[0]
                    recording.note_result(result)
                    self.keep(recording)
        return result

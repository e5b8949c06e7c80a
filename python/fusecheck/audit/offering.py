"""Offers recorded calls to the driver, and keeps those that it wants within its reach.

On the emulator, a fork keeps the call with all the state around it, and the command goes on. A GPU
cannot fork. There, the driver runs a test again, and a script keeps its calls until it exits.
"""

import atexit
import contextlib
import functools
import importlib
import json
import os
import select
import signal
import socket
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NoReturn

from fusecheck.audit import addresses, isolation, sources
from fusecheck.audit.recording import Recording, digest
from fusecheck.audit.serving import Server

_MAX_KERNELS = 256


@contextlib.contextmanager
def _alarm_held() -> Iterator[None]:
    """The driver may keep the command waiting, which a test's time-out should not count."""
    timer = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)


class Outlet:
    def __init__(self, folder: Path, first_folder: str, server: Server) -> None:
        self.folder, self.first_folder, self.server = folder, first_folder, server
        self.announced: set[str] = set()
        self.held: dict[socket.socket, Recording] = {}  # until this process exits
        self.holder = os.getpid()
        atexit.register(self._serve_held)

    def _connect(self, message: dict[str, Any] | str) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        folder = os.open(self.folder, os.O_PATH)
        try:
            connection.settimeout(None)
            connection.connect(f"/proc/self/fd/{folder}/socket")  # the whole path may be too long
        finally:
            os.close(folder)
        if isinstance(message, dict):
            message = json.dumps(message | {"process": os.getpid()})
        connection.send(message.encode())
        return connection

    def announce(self, name: str, problem: str, kernels: Collection[str] = ()) -> None:
        """That an operation was called, and why that call cannot be varied."""
        if name not in self.announced:
            self.announced.add(name)
            with contextlib.suppress(OSError):  # the audit has ended, and left this process behind
                kernels = sorted(kernels)[:_MAX_KERNELS]
                self._connect({"operation": name, "problem": problem, "kernels": kernels}).close()

    def offer(self, recording: Recording, rival: str, test: str, patterns: list[str]) -> None:
        command, is_test = addresses.present_command(self.first_folder)
        on_gpu = self.server.device == "cuda"
        modules = recording.operation.modules  # the name of a generated one is its digest
        source = [*modules, sources.digest_of_source(modules)]
        kernels = sorted(recording.kernels)[:_MAX_KERNELS]
        offer = {
            "operation": recording.operation.name,
            "call": recording.number,
            "folder": self.first_folder,
            "command": command,
            "op": patterns,
            "test": test or "".join(command[:1] if command[:1] != ["-m"] else command[1:2]),
            "form": recording.form,
            "replaces": rival,
            "cost": recording.cost,
            "kernels": kernels,
            "fingerprint": digest(repr([source, kernels, recording.summary, recording.settings])),
            "reruns": on_gpu and is_test,
        }
        with _alarm_held(), self._connect(offer) as connection:
            if not connection.recv(16):
                return
            if on_gpu:
                self._hold(connection.dup(), recording)
            park = functools.partial(self._park, connection, recording)
            fork = 0 if on_gpu else isolation.fork_away(self.server.engine, park)
            connection.send(str(fork).encode())

    def _park(self, connection: socket.socket, recording: Recording) -> None:
        isolation.isolate(keeping=connection.fileno())
        self.server.serve(connection, recording)

    def _hold(self, connection: socket.socket, recording: Recording) -> None:
        self.holder = os.getpid()
        for name in ("thread", "process"):  # these refuse to be imported as Python exits
            importlib.import_module(f"concurrent.futures.{name}")
        for closed in select.select(list(self.held), [], [], 0)[0]:  # the driver has dropped these
            del self.held[closed]
            closed.close()
        self.held[connection] = recording

    def _serve_held(self) -> None:
        if not self.held or self.holder != os.getpid():
            return
        with isolation.files_set_aside():
            self._connect({}).close()
            while self.held:
                with select.select(list(self.held), [], [])[0][0] as connection:
                    self.server.serve(connection, self.held.pop(connection), is_late=True)

    def become_worker(self, recording: Recording) -> NoReturn:
        """The command was run only for this call."""
        try:
            isolation.drop_signals()
            connection = self._connect("reached")
            if self.server.device == "emulator":
                isolation.isolate(keeping=connection.fileno())
            with isolation.files_set_aside():
                self.server.serve(connection, recording)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)

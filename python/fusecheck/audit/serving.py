"""Makes workers of a process that holds a call, whenever the driver asks. See cli/live_call.h."""

import contextlib
import json
import os
import socket
import sys
import warnings
from types import ModuleType
from typing import Any

import numpy
import torch

from fusecheck.adapters.registry import Adapters
from fusecheck.audit import freedoms, isolation
from fusecheck.audit.launches import Launches
from fusecheck.audit.recording import Recording
from fusecheck.base import state
from fusecheck.base.errors import UsageError
from fusecheck.targets.recorded import Call
from fusecheck.targets.target import Target
from fusecheck.worker.host import Host

_MAX_ORDER_BYTES = 1 << 16


def _save_values(call: Call, file: str) -> None:
    arrays = {name: leaf for name, leaf in call.leaves.items() if isinstance(leaf, (int, float))}
    for name, tensor in call.tensors().items():
        arrays[name] = tensor.detach().unsqueeze(-1).contiguous().view(torch.uint8).numpy()
    numpy.savez(file, **{f"_{name}": array for name, array in arrays.items()})


def _load_values(call: Call, file: str) -> None:
    """A test's own may be others in each run."""
    with numpy.load(file, allow_pickle=False) as arrays:
        for name, leaf in call.leaves.items():
            stored = arrays.get(f"_{name}")
            if isinstance(leaf, torch.Tensor):
                if stored is None or stored.shape != (*leaf.shape, leaf.itemsize):
                    raise UsageError(f"the call has another {name} now; run fusecheck audit again")
                tensor = torch.from_numpy(stored).view(leaf.dtype).squeeze(-1)
                call.leaves[name] = tensor.requires_grad_(leaf.requires_grad)
            elif stored is not None and stored.ndim == 0:
                call.leaves[name] = stored.item()


class _LiveHost(Host):
    """Until it has facts about its call, it has no target, and only learns."""

    def __init__(self, device: str, learner: freedoms.Learner, order: dict[str, Any]) -> None:
        super().__init__(device, self._targets)
        self.learner, self.facts, self.values = learner, order["facts"], order["values"]

    def _targets(self) -> list[Target]:
        if self.facts is None:
            return []
        if self.values:
            _load_values(self.learner.call, self.values)
        return [self.learner.call_with(self.facts).target(self.learner.recording.operation.name)]

    def has_kernels_to_compile(self) -> bool:
        return "triton" in sys.modules

    def learn(self, answers: list[int]) -> bool | str:
        """Called by the engine."""
        learnt = self.learner.step(answers)
        if isinstance(learnt, bool):
            return learnt
        _save_values(self.learner.call, self.values)
        return json.dumps(learnt)


class Server:
    def __init__(
        self, engine: ModuleType, device: str, adapters: Adapters | None, launches: Launches
    ) -> None:
        self.engine, self.device, self.adapters, self.launches = engine, device, adapters, launches
        self.restore_thread = engine.thread_state_restorer()
        self.is_serving = False

    def serve(self, connection: socket.socket, recording: Recording, is_late: bool = False) -> None:
        """Until the driver is done with the call. `is_late` says that the command has gone on."""
        self.is_serving = True
        sys.setprofile(None)
        warnings.simplefilter("ignore")
        for name in ("FUSECHECK_AUDIT", "FUSECHECK_AUDIT_PYTHON", "PYTEST_CURRENT_TEST"):
            os.environ.pop(name, None)
        learner = freedoms.Learner(recording, self.launches if is_late else None)
        while self.engine.is_usable():
            order, descriptors, *_ = socket.recv_fds(connection, _MAX_ORDER_BYTES, 4)
            if not order:
                return
            self._start(connection, _LiveHost(self.device, learner, json.loads(order)), descriptors)
            for descriptor in descriptors:
                os.close(descriptor)

    def _start(self, connection: socket.socket, host: Host, descriptors: list[int]) -> None:
        channel, page, log, state.notice_fd = descriptors

        def redirect(stack: contextlib.ExitStack) -> None:
            for standard, stream in (
                (1, contextlib.redirect_stdout),
                (2, contextlib.redirect_stderr),
            ):
                stack.callback(os.close, saved := os.dup(standard))
                stack.callback(os.dup2, saved, standard)
                os.dup2(log, standard)
                stack.enter_context(stream(os.fdopen(log, "w", buffering=1, closefd=False)))
            self.restore_thread()

        def serve_in_fork() -> None:
            connection.close()
            redirect(contextlib.ExitStack())
            self.engine.leave_audit()
            assert self.adapters is not None
            host.serve_forked(self.adapters, channel, page)

        if self.device == "emulator":
            connection.send(str(isolation.fork_away(self.engine, serve_in_fork)).encode())
            return
        connection.send(b"0")
        with contextlib.ExitStack() as stack:
            redirect(stack)
            host.serve_here(channel, page, for_good=True)

"""A worker for an answer in KernelBench's form. It judges, and never imports the answer.

Before it loads the task it forks a maker, which stays fresh. The maker's child imports the answer.
If that child can still fork, it becomes the maker of the processes that run cases.
"""

import contextlib
import dataclasses
import json
import mmap
import os
import socket
import tempfile
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

from fusecheck.base import paths, state
from fusecheck.base.errors import UsageError
from fusecheck.targets import wrapper_constants
from fusecheck.targets.answers import files, kernelbench, plan
from fusecheck.targets.answers.conduct import Conduct
from fusecheck.worker import answer_process
from fusecheck.worker.host import Host

_MAX_ERROR_CHARACTERS = 4000
_MAX_HELLO_BYTES = 1 << 16


class Fences:
    """What each process does before it runs code that is not ours. Under `check`, nothing."""

    allows_forks = True  # of the process that has imported the answer

    def around_judge(self) -> None:
        pass

    def around_answer(self) -> None:
        pass


class AnswerHost(Host):
    def __init__(
        self,
        device: str,
        entry: files.Entry,
        fences: Fences | None = None,
        plans: Path | None = None,
    ) -> None:
        """`plans` is a folder for what is learnt about tasks."""
        super().__init__(device, list)
        self.entry, self.fences, self.plans = entry, fences or Fences(), plans
        self.held: list[socket.socket] = []  # closing them would end processes

    def load(self) -> None:
        name = self.entry.file.stem
        with tempfile.TemporaryFile() as file:
            self.page = os.dup(file.fileno())
        os.ftruncate(self.page, mmap.PAGESIZE)
        self.maker, theirs = socket.socketpair()
        with theirs:
            answer_process.in_child(lambda: self._become_maker(theirs))
        self.fences.around_judge()
        if self.entry.against:  # otherwise all errors are the answer's
            loaded, life = self._order_import()
            try:
                task = self._learn_task()
            except Exception as error:
                raise UsageError(self._why_unusable(error)) from error
        if not self.engine.begin_declaring(name):
            return
        try:
            if not self.entry.against:
                loaded, life = self._order_import()
                task = self._learn_task()
            hello = self._hello_from(loaded, life)
            for target in kernelbench.for_judge(self.entry, self.plan, task, hello["constants"]):
                self._declare(target, hello["compiles"])
        except Exception as error:
            self.engine.declare_unusable(name, self._why_unusable(error))
            return
        if hello["can_fork"]:
            self.held += [self.maker, life]
            self.maker = loaded
        else:
            life.close()

    def connect(self) -> Any:
        stream, life = answer_process.order(self.maker, dataclasses.asdict(self.plan))
        self.held += [stream, life]
        return self.engine.Link(stream.fileno(), life.fileno(), self.page)

    def _order_import(self) -> tuple[socket.socket, socket.socket]:
        return answer_process.order(self.maker, None)

    def _learn_task(self) -> ModuleType:
        task = files.load_task(self.entry)
        file = None
        if self.plans is not None and self.entry.against:
            key = zlib.crc32(os.fsencode(self.entry.task_file))
            file = (
                self.plans / f"{key:08x}-{self.entry.task_file.stem[:100]}-{self.entry.precision}"
            )
        if file is not None and file.exists():
            self.plan = plan.Plan(**json.loads(file.read_text()))
            return task
        with state.compiling():
            self.plan = plan.learn(task, self.entry.precision)
        if file is not None:
            with tempfile.NamedTemporaryFile("w", dir=self.plans, delete=False) as partial:
                json.dump(dataclasses.asdict(self.plan), partial)
            Path(partial.name).rename(file)
        return task

    def _hello_from(self, loaded: socket.socket, life: socket.socket) -> dict[str, Any]:
        self.engine.Link(loaded.fileno(), life.fileno(), self.page).wait()
        hello: dict[str, Any] = json.loads(loaded.recv(_MAX_HELLO_BYTES))
        if "error" in hello:
            raise UsageError(str(hello["error"]))
        return hello

    # The rest runs in the answer's processes.

    def _become_maker(self, orders: socket.socket) -> None:
        self.engine.leave_driver(self.page)
        answer_process.close_all_but(orders.fileno(), state.notice_fd or 0)
        self.adapters = self.adapters.for_fork()
        # Answers give their inline extensions the same few names, and would overwrite each other.
        own = paths.cache_folder() / "answers" / f"{zlib.crc32(os.fsencode(self.entry.file)):08x}"
        os.environ.setdefault("TORCH_EXTENSIONS_DIR", str(own))
        os.environ.setdefault("TRITON_CACHE_DIR", str(own))  # a cached kernel names its file
        os.environ["TORCHDYNAMO_DISABLE"] = "1"  # what torch.compile makes is not the answer's own
        state.holds_answer = True
        answer_process.make_on_order(orders, self._import_answer)

    def _import_answer(self, planned: Any, stream: socket.socket) -> None:
        """With a plan it then runs cases. With none it says how the import went."""
        self.engine.claim_progress()
        self.fences.around_answer()
        conduct = Conduct(self.engine)
        try:
            task, answer = files.load_both(self.entry)
            hello = {
                "constants": wrapper_constants.constants_of(answer.ModelNew),
                "compiles": self.has_kernels_to_compile(),
                "can_fork": self.fences.allows_forks and self.engine.can_fork(),
            }
        except Exception as error:
            if planned is not None:
                raise
            hello = {"error": self._why_unusable(error)[-_MAX_ERROR_CHARACTERS:]}

        def run_cases(planned: Any, judge: socket.socket) -> None:
            self.engine.claim_progress()
            made = kernelbench.for_answer(self.entry, plan.Plan(**planned), task, answer, conduct)
            for target in made:
                self._declare(target, False)
            self.engine.serve_kernels(judge.fileno())

        if planned is not None:
            return run_cases(planned, stream)
        with contextlib.suppress(OSError):
            stream.sendall(json.dumps(hello).encode())
            answer_process.make_on_order(stream, run_cases)

"""Sees one answer through: starts its driver, forks its workers, and keeps it within its limits."""

import dataclasses
import json
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fusecheck.adapters import environment
from fusecheck.adapters.registry import Adapters
from fusecheck.base import state
from fusecheck.grading import confinement, family
from fusecheck.grading.ledger import Line
from fusecheck.targets.answers import files
from fusecheck.worker import answer_process
from fusecheck.worker.answer_host import AnswerHost, Fences

_SECONDS_BETWEEN_LOOKS = 0.05
_MAX_FILE_BYTES = 1 << 30
_MAX_ORDER_BYTES = 1 << 16
_LAST_WORDS = 2000


@dataclasses.dataclass
class Setting:
    """What all the answers of a run share."""

    device: str
    adapters: Adapters
    command: list[str]  # the driver's
    confined: bool
    seconds: float
    gibibytes: float
    corpus: Path | None
    plans: Path


def without_verdict(reason: str) -> Line:
    return {"verdict": "inconclusive", "at_task_size": "not_run", "findings": [], "reason": reason}


def _move_into(folder: Path) -> None:
    os.chdir(folder)
    os.environ.update(dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(folder)))
    tempfile.tempdir = str(folder)


class Keeper(Fences):
    """It has a process to itself. The judge may write in `scratch`, and the answer in a part."""

    def __init__(self, setting: Setting, entry: Line, scratch: Path) -> None:
        self.setting, self.entry, self.scratch = setting, entry, scratch
        self.ran_out_of_memory = False
        # CUDA names its threads through /proc, where a rule holds for one process alone.
        self.needs_proc = setting.confined and setting.device == "cuda"
        self.allows_forks = not self.needs_proc

    def run(self) -> Line:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        os.setsid()
        family.adopt_orphans()
        (self.scratch / "answer").mkdir(parents=True)
        if self.setting.confined:
            corpus = [self.setting.corpus] if self.setting.corpus else []
            proc = [Path("/proc")] * self.needs_proc
            confinement.confine([self.scratch, self.setting.plans, *corpus, *proc])
        try:
            line = self._drive()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            family.end_all()
        if self.ran_out_of_memory and line["verdict"] != "pass":
            said = f"it needs more than the {self.setting.gibibytes:g} GiB of --memory-limit"
            line["reason"] = "; ".join(filter(None, [said, line.get("reason")]))
        return line

    def _drive(self) -> Line:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        log = self.scratch / "log"
        own = ["--entry", json.dumps(self.entry), "--warm-socket", str(theirs.fileno())]
        with theirs, log.open("ab") as errors:
            driver = subprocess.Popen(
                [*self.setting.command, *own],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=[theirs.fileno()],
            )
        assert driver.stdout is not None
        watched = [driver.stdout.fileno(), ours.fileno()]
        deadline = time.monotonic() + self.setting.seconds
        while time.monotonic() < deadline:
            ready = select.select(watched, [], [], _SECONDS_BETWEEN_LOOKS)[0]
            if watched[0] in ready:
                if said := driver.stdout.readline():
                    return dict(json.loads(said))
                last_words = log.read_bytes()[-_LAST_WORDS:].decode(errors="replace")
                return without_verdict(
                    last_words.strip().removeprefix("fusecheck: ") or "its driver has died"
                )
            if ready:
                self._make_worker(ours)
            if (largest := family.largest_if_over(self.setting.gibibytes * 2**30)) is not None:
                self.ran_out_of_memory = True
                family.end(largest)
            family.reap()
        return without_verdict(
            f"it takes longer than the {self.setting.seconds:g} s of --time-limit"
        )

    def _make_worker(self, driver: socket.socket) -> None:
        place, descriptors, *_ = socket.recv_fds(driver, _MAX_ORDER_BYTES, 4)
        if not place:
            return
        worker = answer_process.in_child(lambda: self._serve(os.fsdecode(place), *descriptors))
        os.setpgid(worker, worker)
        for descriptor in descriptors:
            os.close(descriptor)
        driver.send(str(worker).encode())

    def _serve(self, place: str, channel: int, page: int, log: int, notices: int) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for standard in (1, 2):
            os.dup2(log, standard)
        answer_process.close_all_but(channel, page, notices)
        state.notice_fd = notices
        _move_into(self.scratch)
        entry = files.entry_at(place)
        assert entry is not None
        host = AnswerHost(self.setting.device, entry, self, self.setting.plans)
        host.serve_forked(self.setting.adapters, channel, page)

    def around_judge(self) -> None:
        if self.setting.confined:
            confinement.confine([self.scratch, self.setting.plans])

    def around_answer(self) -> None:
        folder = self.scratch / "answer"
        _move_into(folder)
        environment.move_caches(folder / "cache")
        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
        if self.setting.confined:
            confinement.confine([folder, *[Path("/proc/self/task")] * self.needs_proc])

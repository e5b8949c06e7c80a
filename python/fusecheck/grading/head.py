"""Forks a keeper for each answer of a manifest, and writes their results down."""

import contextlib
import json
import os
import selectors
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fusecheck.base.errors import UsageError
from fusecheck.grading import confinement
from fusecheck.grading.ledger import Line, Results, read_manifest
from fusecheck.worker.answer_process import close_all_but, in_child
from fusecheck.worker.main import load_engine

if TYPE_CHECKING:
    from fusecheck.grading.keeper import Setting

_BAD_INPUT = 2


class _Job(NamedTuple):
    entry: Line
    keeper: int
    scratch: Path
    began: float


def _scratch_folder() -> tuple[Path, int]:
    """It is removed once no process has the descriptor any more, however they have ended."""
    folder = Path(tempfile.mkdtemp(prefix="fusecheck-grade-"))
    watched, held = os.pipe()

    def remove_later() -> None:
        os.setsid()
        close_all_but(watched)
        os.closerange(0, 3)
        os.read(watched, 1)
        shutil.rmtree(folder, ignore_errors=True)

    in_child(remove_later)
    os.close(watched)
    return folder, held


def _say(line: Line) -> None:
    first = line["findings"][0]["summary"] if line["findings"] else line.get("reason", "")
    first = first.partition("\n")[0]
    text = f"{line['verdict']:<12}  {line['id']}  {line['seconds']:.1f} s  {first}"
    print("".join(letter if letter.isprintable() else "?" for letter in text).rstrip(), flush=True)


class _Grader:
    def __init__(self, setting: "Setting", results: Results, folder: Path, held: int) -> None:
        self.setting, self.results, self.folder, self.held = setting, results, folder, held
        self.running = selectors.DefaultSelector()
        self.verdicts: Counter[str] = Counter()

    def start(self, number: int, entry: Line) -> None:
        from fusecheck.grading.keeper import Keeper

        scratch = self.folder / str(number)
        reading, writing = os.pipe()

        def keep() -> None:
            close_all_but(writing, self.held)
            with contextlib.suppress(SystemExit), os.fdopen(writing, "w") as result:
                json.dump(Keeper(self.setting, entry, scratch).run(), result)

        job = _Job(entry, in_child(keep), scratch, time.monotonic())
        os.close(writing)
        self.running.register(reading, selectors.EVENT_READ, job)

    def finish_one(self) -> None:
        from fusecheck.grading.keeper import without_verdict

        key = self.running.select()[0][0]
        job: _Job = self.running.unregister(key.fd).data
        with os.fdopen(key.fd) as result:
            said = result.read()
        status = os.waitpid(job.keeper, 0)[1]
        shutil.rmtree(job.scratch, ignore_errors=True)
        found = json.loads(said) if said and status == 0 else without_verdict("its keeper has died")
        line = {"id": job.entry["id"], **found, "seconds": round(time.monotonic() - job.began, 2)}
        self.results.add(line)
        self.verdicts[line["verdict"]] += 1
        _say(line)

    def grade(self, entries: list[Line], jobs: int) -> None:
        for number, entry in enumerate(entries):
            if len(self.running.get_map()) == jobs:
                self.finish_one()
            self.start(number, entry)
        while self.running.get_map():
            self.finish_one()


def _grade(device: str, plan: dict[str, Any]) -> None:
    entries = read_manifest(Path(plan["manifest"]))
    if plan["confined"]:
        confinement.require_possible()
    results = Results(Path(plan["out"]))
    left = [entry for entry in entries if entry["id"] not in results.done]
    verdicts: Counter[str] = Counter()
    if left:
        folder, held = _scratch_folder()
        os.environ.setdefault("KMP_WARNINGS", "0")  # OpenMP may not make its file in /dev/shm
        load_engine(device)
        from fusecheck.grading.keeper import Setting
        from fusecheck.grading.warmth import warm_up

        corpus = Path(plan["corpus"]).absolute() if plan["corpus"] else None
        for made in filter(None, (corpus, folder / "plans")):
            made.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            setting = Setting(
                device,
                warm_up(stack, device, [entry["answer"] for entry in left]),
                [plan["driver"], *plan["words"], "--device", device],
                confined=plan["confined"],
                seconds=plan["seconds"],
                gibibytes=plan["gibibytes"],
                corpus=corpus,
                plans=folder / "plans",
            )
            grader = _Grader(setting, results, folder, held)
            grader.grade(left, plan["jobs"])
            stack.pop_all()
        verdicts = grader.verdicts
    counts = ", ".join(f"{verdicts[name]} {name}" for name in ("pass", "fail", "inconclusive"))
    earlier = len(entries) - len(left)
    print(
        f"device {device}: {counts}" + f"; {earlier} had a line already" * (earlier > 0), flush=True
    )


def run(device: str, plan: str) -> None:
    """`plan` is from cli/grade_verb.cpp. Nothing may import PyTorch before `load_engine`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # each keeper then clears up
    try:
        _grade(device, json.loads(plan))
    except UsageError as error:
        print(f"fusecheck: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
    os._exit(0)  # taking PyTorch apart would cost a second

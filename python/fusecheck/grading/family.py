"""The processes below this one, wherever they have moved."""

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path

_SET_PDEATHSIG, _SET_CHILD_SUBREAPER = 1, 36


def adopt_orphans() -> None:
    """Also has this process told, by SIGTERM, when its parent has gone."""
    for option, value in ((_SET_PDEATHSIG, signal.SIGTERM), (_SET_CHILD_SUBREAPER, 1)):
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def descendants(parent: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(OSError):  # it has just ended
        for thread in os.listdir(f"/proc/{parent}/task"):
            children += map(int, Path(f"/proc/{parent}/task/{thread}/children").read_text().split())
    return children + [one for child in children for one in descendants(child)]


def _bytes_in(file: str, field: str) -> int | None:
    with contextlib.suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+) kB", Path(file).read_text(), re.MULTILINE):
            return int(found[1]) * 1024
    return None


def largest_if_over(limit: float) -> int | None:
    """The descendant with the most memory, if together they have more than so many bytes."""
    held = {pid: _bytes_in(f"/proc/{pid}/status", "VmRSS") or 0 for pid in descendants(os.getpid())}
    if sum(held.values()) > limit:  # forks share most of it, which takes longer to count
        held = {pid: _bytes_in(f"/proc/{pid}/smaps_rollup", "Pss") or held[pid] for pid in held}
    return max(held, key=held.__getitem__) if sum(held.values()) > limit else None


def end(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def end_all() -> None:
    while left := descendants(os.getpid()):
        for pid in left:
            end(pid)
        reap()

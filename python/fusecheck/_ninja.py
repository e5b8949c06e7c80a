"""Finds Ninja, and runs the steps of a build with it."""

import ctypes
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from . import _install
from ._errors import UsageError

_PR_SET_PDEATHSIG = 1
_STEP_MARK = "step: "
_MAX_ERROR_LINES = 40
# A step's log is left only if it fails.
_RULE = """rule step
  command = ($script) > $out.log 2>&1 && rm $out.log
  description = $script
"""


@dataclass
class Step:
    """A shell script that makes one file of the build folder."""

    output: str
    script: str
    inputs: tuple[str, ...] = ()  # the outputs of other steps
    depfile: str | None = None  # where the script lists the other files that it has read


def program() -> Path:
    """An environment need not be active, so its programs may be missing from PATH."""
    folders = [*os.get_exec_path(), sysconfig.get_path("scripts")]
    if importlib.util.find_spec("ninja") is not None:
        folders.append(getattr(importlib.import_module("ninja"), "BIN_DIR", ""))
    if extras := _install.build()["extras"]:  # scripts/setup installs Ninja beside these
        folders += [str(Path(extras).parent / name / "bin") for name in ("tools", "venv")]
    if found := shutil.which("ninja", path=os.pathsep.join(filter(None, folders))):
        return Path(found).absolute()
    raise UsageError("fusecheck needs Ninja; run: pip install ninja")


def _escaped(value: object) -> str:
    if "\n" in str(value):
        raise UsageError(f"a path or a flag of an extension has a line break: {value!r}")
    return str(value).replace("$", "$$")


class Build:
    """Only one process at a time may use a folder."""

    def __init__(self, folder: Path, steps: list[Step]) -> None:
        self.file = folder / "build.ninja"
        self.logs = [folder / f"{step.output}.log" for step in steps]
        lines = [f"builddir = {_escaped(folder)}", _RULE]
        for step in steps:
            inputs = "".join(f" $builddir/{name}" for name in step.inputs)
            lines.append(f"build $builddir/{step.output}: step{inputs}")
            lines.append(f"  script = {_escaped(step.script)}")
            if step.depfile is not None:
                lines += [f"  depfile = $builddir/{step.depfile}", "  deps = gcc"]
        self.file.write_text("\n".join(lines) + "\n")

    def _ninja(self, *options: str) -> tuple[int, str]:
        prctl = ctypes.CDLL(None).prctl
        # Each compiler gets a process group of its own, which only Ninja can end. So Ninja must
        # not be killed along with a worker's group, and is told when the worker has gone.
        with subprocess.Popen(
            [program(), "-f", self.file, *options],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"NINJA_STATUS": _STEP_MARK},
            start_new_session=True,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        ) as process:
            try:
                output = process.communicate()[0]
            finally:
                process.terminate()
                process.wait()
        return process.returncode, output.decode(errors="replace")

    def pending_scripts(self) -> list[str]:
        lines = self._ninja("-n")[1].splitlines()
        return [line.removeprefix(_STEP_MARK) for line in lines if line.startswith(_STEP_MARK)]

    def run(self) -> str | None:
        """Returns what a failed step has printed, from just before its first error."""
        for log in self.logs:
            log.unlink(missing_ok=True)
        jobs = os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0))
        status, output = self._ninja(f"-j{jobs}")
        if status == 0:
            return None
        logs = (log.read_text(errors="replace") for log in self.logs if log.exists())
        lines = (next(logs, "") or output).splitlines()
        first = next((i for i, line in enumerate(lines) if re.search(r"\berror\b", line)), 0)
        return "\n".join(lines[max(first - 2, 0) :][:_MAX_ERROR_LINES])

"""The build backend: scikit-build-core, once scripts/setup has found what the build needs.

The wheel must be built against the PyTorch that it will run with, which pip's isolation hides.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build

Settings = dict[str, Any] | None

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel


def _python_with_torch() -> list[str] | None:
    """A command that runs this version of Python, and finds a PyTorch."""
    outside = ["env", "-u", "PYTHONPATH", "-u", "PYTHONNOUSERSITE"]
    homes = [os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    commands = [[sys.executable], [*outside, sys.executable]]
    # Other installers than pip build in an environment of their own.
    if "PIP_BUILD_TRACKER" not in os.environ:
        others = [*(f"{home}/bin/python" for home in homes if home), shutil.which("python3")]
        commands += [[*outside, python] for python in others if python]
    test = (
        "import importlib.util as u, sys; "
        f"sys.exit(sys.version_info[:2] != {sys.version_info[:2]} or not u.find_spec('torch'))"
    )
    runs = (subprocess.run([*c, "-c", test], capture_output=True, check=False) for c in commands)
    return next((c for c, run in zip(commands, runs, strict=True) if run.returncode == 0), None)


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    # With no PyTorch yet, pip gives the build and the user the same one: the newest.
    torch = [] if _python_with_torch() else ["torch>=2.11"]
    return [*build.get_requires_for_build_wheel(config_settings), *torch]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    command = _python_with_torch()
    if command is None:
        sys.exit("fusecheck: install PyTorch 2.11 or later first")
    with tempfile.TemporaryDirectory(prefix="fusecheck-build-") as folder:
        python, arguments = Path(folder, "python"), Path(folder, "arguments")
        python.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        python.chmod(0o755)
        given = {"FUSECHECK_DEPS_DIR": folder} | os.environ
        given |= {"FUSECHECK_PYTHON": str(python), "FUSECHECK_CMAKE_ARGUMENTS": str(arguments)}
        if subprocess.run(["bash", "scripts/setup"], env=given, check=False).returncode != 0:
            sys.exit("fusecheck: set-up failed; the cause is above")
        found = (
            line.removeprefix("-D").split("=", 1) for line in arguments.read_text().splitlines()
        )
        settings = {f"cmake.define.{name}": value for name, value in found}
        os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        return str(
            build.build_wheel(
                wheel_directory, settings | (config_settings or {}), metadata_directory
            )
        )

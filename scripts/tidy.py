"""Runs clang-tidy on every C++ file of a configured build: tidy.py CLANG_TIDY BUILD_FOLDER."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def clang_flags(command: str) -> list[str]:
    """The flags that say what the code means. GCC's warnings and precompiled header do not."""
    words = iter(shlex.split(command))
    flags = ["-std=c++20", "-Wno-deprecated-declarations"]  # libstdc++ 12 warns about itself
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-I", "-D")):
            flags.append(word)
    return flags


def main() -> int:
    clang_tidy, build = sys.argv[1], Path(sys.argv[2]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = [
        [
            clang_tidy,
            "--quiet",
            f"--config-file={ROOT}/.clang-tidy",
            entry["file"],
            "--",
            *clang_flags(entry["command"]),
        ]
        for entry in entries
        if "/Unity/" in entry["file"]  # a folder's files, compiled together
        or (entry["file"].endswith(".cpp") and build not in Path(entry["file"]).resolve().parents)
    ]

    def is_clean(command: list[str]) -> bool:
        result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(is_clean, commands))
    print(f"clang-tidy: {clean} of {len(commands)} files are clean")
    return 0 if commands and clean == len(commands) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Each specimen under fusecheck and under today's tools. It needs a GPU and compute-sanitizer."""

import argparse
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from compare_sanitizers import TOOLS
from measure import ROOT, fusecheck, header, row, target_names

Cells = dict[str, str]  # by target; only those in which something was found


def with_fusecheck(device: str, names: list[str]) -> Cells:
    records = fusecheck(device, "selftest", *names, "--seed", 1, "--time", 20)
    times = {r["name"]: [f["found_after_seconds"] for f in r["findings"]] for r in records}
    cells = {name: f"{min(seconds):.1f} s" for name, seconds in times.items() if seconds}
    print("fusecheck", device, cells, file=sys.stderr, flush=True)
    return cells


def with_test(test: str, names: list[str], sanitizer: str = "") -> Cells:
    """A test that takes its process down with a CUDA error, or hangs, has found something."""
    cells: Cells = {}
    prefix = [
        "compute-sanitizer",
        "--tool",
        sanitizer,
        "--print-limit",
        "0",
        "--show-backtrace",
        "no",
    ] * bool(sanitizer)
    # With its cache, PyTorch would hide small overruns and unwritten memory from the sanitizer.
    environment = os.environ | ({"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"} if sanitizer else {})
    while names:
        command = [
            *prefix,
            sys.executable,
            f"{ROOT}/benchmarks/usual_tests.py",
            test,
            *names,
        ]
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        parts = re.split(r"^begin \S+\n", result.stdout, flags=re.MULTILINE)[1:]
        if not parts:
            sys.exit(result.stdout + result.stderr)
        for name, part in zip(names, parts, strict=False):
            end = re.search(r"^end \S+ (\d) (\S+)", part, re.MULTILINE)
            if sanitizer and re.search(
                r"=== (Invalid|Uninit|Barrier|Error|Warning: Race|Program hit)", part
            ):
                cells[name] = sanitizer
            elif end is None:
                hung = not sanitizer and result.returncode == -signal.SIGALRM
                cells[name] = "hang" if hung else "crash" if "CUDA error" in result.stderr else "?"
            elif end[1] == "1":
                cells[name] = f"{float(end[2]):.1f} s"
            print(test, sanitizer, name, cells.get(name, "-"), file=sys.stderr, flush=True)
        names = names[len(parts) :]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: every specimen")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    names = options.names or [name for name in target_names() if "/" in name]

    def shards(count: int) -> list[list[str]]:
        return [names[i::count] for i in range(min(count, len(names)))]

    with ThreadPoolExecutor(options.jobs) as pool:
        runs = {
            "fusecheck, emulator": [
                pool.submit(with_fusecheck, "emulator", part) for part in shards(2)
            ],
            "fusecheck, GPU": [pool.submit(with_fusecheck, "cuda", part) for part in shards(3)],
            "Unit test": [pool.submit(with_test, "unit", names)],
            "opcheck": [pool.submit(with_test, "opcheck", names)],
            "compute-sanitizer": [
                pool.submit(with_test, "run_only", part, tool)
                for tool in reversed(TOOLS)
                for part in shards(2 if tool == "memcheck" else 1)
            ],
            "Hypothesis": [pool.submit(with_test, "hypothesis", part) for part in shards(2)],
        }
    columns = {
        title: {name: cell for run in parts for name, cell in run.result().items()}
        for title, parts in runs.items()
    }
    header("Specimen", *columns)
    for name in names:
        row(f"`{name}`", *(cells.get(name, "-") for cells in columns.values()))
    row(
        f"Found, of {len(names)}",
        *(sum(cell != "?" for cell in cells.values()) for cells in columns.values()),
    )


if __name__ == "__main__":
    main()

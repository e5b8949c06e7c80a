#!/usr/bin/env python3
"""The twins under compute-sanitizer's four tools and in the emulator. It needs a GPU.

With the argument `hopper`, it takes the twins of sm_90a, and with `litmus` the handovers.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from measure import BUILD, ROOT, fusecheck, header, row

TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
TWINS = "hopper_twins" if sys.argv[1:] == ["hopper"] else "twins"
ERRORS = re.compile(r"SUMMARY: [1-9]")


def reports(tool: str, name: str, program: str = f"run_{TWINS}") -> bool:
    # `timeout` ends the program too, which the sanitizer would leave in its deadlock.
    command = ["timeout", "10", "compute-sanitizer", "--tool", tool]
    command += [f"{BUILD}/tests/{program}", name]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    return ERRORS.search(output) is not None


def reports_in_pytorch(name: str) -> bool:
    """With the tensors inside one block of PyTorch's caching allocator."""
    script = [sys.executable, f"{ROOT}/benchmarks/twin_in_pytorch.py"]
    command = ["compute-sanitizer", *script, f"{BUILD}/tests/libtwins.so", name]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    reported = ERRORS.search(output) is not None
    if not reported and f"ran {name}" not in output:
        sys.exit(output)
    return reported


def compare_litmus() -> int:
    records = fusecheck("emulator", "audit", f"{BUILD}/tests/litmus")
    ours = {record["name"]: bool(record["findings"]) for record in records}
    with ThreadPoolExecutor(16) as pool:
        theirs = list(pool.map(lambda name: reports("racecheck", name, "litmus"), ours))
    header("Tests", "Count", "compute-sanitizer reports", "The emulator reports")
    for sort in ("racy", "ordered"):
        both = [(seen, ours[n]) for n, seen in zip(ours, theirs, strict=True) if n.startswith(sort)]
        row(sort, len(both), *map(sum, zip(*both, strict=True)))
    return 0 if all(found == name.startswith("racy") for name, found in ours.items()) else 1


def main() -> int:
    if sys.argv[1:] == ["litmus"]:
        return compare_litmus()
    records = fusecheck("emulator", "check", f"{BUILD}/tests/lib{TWINS}.so", "--cases", 24)
    ours = {r["name"]: sorted({finding["kind"] for finding in r["findings"]}) for r in records}
    faulty = [name for name in ours if "/" in name]
    with ThreadPoolExecutor(8) as pool:
        theirs = pool.map(lambda name: [t for t in TOOLS if reports(t, name)], faulty)
        header("Kernel", "compute-sanitizer", "Emulator")
        for name, tools in zip(faulty, theirs, strict=True):
            row(f"`{name}`", ", ".join(tools) or "-", ", ".join(ours[name]) or "-")
        if TWINS == "hopper_twins":
            correct = [name for name in ours if name not in faulty]
            alarms = pool.map(lambda name: [t for t in TOOLS if reports(t, name)], correct)
            for name, tools in zip(correct, alarms, strict=True):
                if tools:
                    row(f"`{name}`, which is correct", ", ".join(tools), "-")
        overruns = [name for name in faulty if name.endswith("_past_end/bounds")]
        for name, seen in zip(overruns, pool.map(reports_in_pytorch, overruns), strict=True):
            row(f"`{name}`, in PyTorch", "memcheck" if seen else "-", ", ".join(ours[name]) or "-")
    return 0 if all(bool(kinds) == (name in faulty) for name, kinds in ours.items()) else 1


if __name__ == "__main__":
    sys.exit(main())

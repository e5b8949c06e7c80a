#!/usr/bin/env python3
"""What `audit` costs in processor time, beside an earlier build. Both list their findings.

Run it in the folder of a library, as in: audit_cost.py BUILD pytest tests -q
An operation's cost is what a run takes beyond one with --cases 0, shared among the operations.
"""

import argparse
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BUILD, Record, header, row

WANTED = {"cold": 8.0, "warm": 3.0, "reuse": 1.2, "recording": 0.05}
PR_SET_CHILD_SUBREAPER = 36

CALLS = """
import resource, sys, time, torch
class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x + x)
    backward = staticmethod(lambda ctx, grad: grad + grad)
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
def spent():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
large, small = (torch.ones(n, device="cuda", requires_grad=True) for n in (1 << 22, 8))
torch.set_num_threads(1)  # the others would spin as they wait, and be counted
began = spent()
Double.apply(large)
seconds = spent() - began
weights = [torch.ones(1 << 26, device="cuda") for _ in range(8)]
Double.apply(small.half())
before = peak()
for _ in range(1_000_000):
    Double.apply(small)
open(sys.argv[1], "w").write(f"{seconds} {before} {peak() - before}")
"""


def processor_seconds() -> float:
    """Also of the forks, which this process adopts."""
    try:
        while True:
            os.wait()
    except ChildProcessError:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def audit(build: Path, folder: str, corpus: str, *words: str) -> tuple[float, list[Record]]:
    """The compilers' caches are in `folder`."""
    options = [
        "--device",
        "emulator",
        "--corpus",
        f"{folder}/{corpus}",
        "--json",
        f"{folder}/r.json",
    ]
    caches = {"TRITON_CACHE_DIR": f"{folder}/triton", "FUSECHECK_CACHE_DIR": f"{folder}/cache"}
    before = processor_seconds()
    command = [f"{build}/bin/fusecheck", "audit", *options, *words]
    subprocess.run(command, env=os.environ | caches, capture_output=True, check=False)
    return processor_seconds() - before, json.loads(Path(folder, "r.json").read_text())["targets"]


def cost_of_operations(build: Path, command: list[str]) -> tuple[float, float, list[Record]]:
    with tempfile.TemporaryDirectory() as folder:
        audit(build, folder, "none", "--cases", "0", *command)  # compiles the command's own kernels
        alone = audit(build, folder, "none", "--cases", "0", *command)[0]
        cold, records = audit(build, folder, "cold", *command)
        warm = audit(build, folder, "warm", *command)[0]
    varied = [r for r in records if r.get("signature")]
    return (cold - alone) / len(varied), (warm - alone) / len(varied), varied


def cost_of_reuse(command: list[str]) -> float:
    """For the operations that pass. The others are varied again."""
    with tempfile.TemporaryDirectory() as folder:
        records = audit(BUILD, folder, "kept", *command)[1]
        skips = [f"--skip-op={r['name']}" for r in records if r["verdict"] != "pass"]
        alone = audit(BUILD, folder, "none", "--cases", "0", *command)[0]
        return audit(BUILD, folder, "kept", "--reuse", *skips, *command)[0] / alone


def cost_of_calls(*options: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        audit(BUILD, folder, "none", *options, "python", "-c", CALLS, f"{folder}/figures")
        return [float(word) for word in Path(folder, "figures").read_text().split()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="its build folder")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    header("Build", "Operations", "Cold, s", "Warm, s", "Findings")
    for name, build in (("Earlier", arguments.earlier), ("This", BUILD)):
        cold, warm, records = cost_of_operations(build, arguments.command)
        row(
            name,
            len(records),
            f"{cold:.1f}",
            f"{warm:.1f}",
            sum(len(r["findings"]) for r in records),
        )
        for record in records:
            for finding in record["findings"]:
                print(" ", record["name"], finding["summary"], finding["needs"], file=sys.stderr)
    reuse = cost_of_reuse(arguments.command)
    (plain, bare, _), (seconds, peak, growth) = cost_of_calls("--cases", "0"), cost_of_calls()
    print(f"\nA run with --reuse takes {reuse:.2f} times as long as one with --cases 0.")
    print(f"Recording a call of 16 MB takes {seconds - plain:.3f} s.")
    print(f"Beside 2 GB of weights, the command's peak is {peak - bare:.0f} MB higher.")
    print(f"A million calls add {growth:.0f} MB.")
    figures = {"cold": cold, "warm": warm, "reuse": reuse, "recording": seconds - plain}
    return 0 if all(figures[name] <= wanted for name, wanted in WANTED.items()) else 1


if __name__ == "__main__":
    sys.exit(main())

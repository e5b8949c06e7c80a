#!/usr/bin/env python3
"""Liger's RMSNorm in the emulator and in Triton's own interpreter, on the same cases and one core.

It needs liger-kernel and NumPy. Run scripts/test first.
"""

import argparse
import os
import sys

from measure import ROOT, fusecheck, header, row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    cases = parser.parse_args().cases
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    command = "check", f"{ROOT}/benchmarks/triton_speed_target.py", "--cases", cases
    fusecheck("emulator", *command)  # fills the compile cache
    records = {"emulator": fusecheck("emulator", *command)[0]}
    os.environ["TRITON_INTERPRET"] = "1"
    records["Triton's interpreter"] = fusecheck("emulator", *command)[0]
    header("Runs the kernel", "Verdict", "Judged cases", "Cases a second")
    for name, record in records.items():
        row(name, record["verdict"], record["cases"], f"{record['cases'] / record['seconds']:.1f}")
    return 0 if all(record["verdict"] == "pass" for record in records.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

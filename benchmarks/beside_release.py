#!/usr/bin/env python3
"""The emulator's speed beside that of an earlier build, on cases that the earlier one stores.

Both replay them in turn on one core as an A100, with every checker on. The best of three counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BUILD, Record, header, row

OPERATIONS = ["rms_norm", "rope", "attention", "norm_linear", "cross_entropy", "paged_decode"]


def replay(build: Path, folder: Path) -> Record:
    command = [f"{build}/bin/fusecheck", "replay", str(folder), "--device", "emulator"]
    report = folder.parent / "report.json"
    subprocess.run([*command, "--json", str(report)], check=True, capture_output=True)
    record: Record = json.loads(report.read_text())["targets"][0]
    return record


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="its build folder")
    earlier = parser.parse_args().earlier
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    header("Target", "Cases", "Earlier, million warp instructions a second", "Now", "Ratio")
    ratios = []
    for name in OPERATIONS:
        with tempfile.TemporaryDirectory() as corpus:
            grow = [f"{earlier}/bin/fusecheck", "fuzz", name, "--device", "emulator", "--seed", "1"]
            subprocess.run(
                [*grow, "--time", "6", "--corpus", corpus], check=True, capture_output=True
            )
            for case in Path(corpus).glob("*/coverage/*.json"):  # it may refuse one of its own
                show = [f"{earlier}/bin/fusecheck", "show", str(case)]
                if b"cannot read" in subprocess.run(show, capture_output=True).stderr:
                    case.unlink()
            runs = [[replay(b, Path(corpus, name)) for b in (earlier, BUILD)] for _ in range(3)]
        before, now = (
            max(record["warp_instructions"] / record["emulator_seconds"] / 1e6 for record in side)
            for side in zip(*runs, strict=True)
        )
        ratios.append(now / before)
        row(f"`{name}`", runs[0][1]["cases"], f"{before:.1f}", f"{now:.1f}", f"{now / before:.2f}")
    return 0 if min(ratios) >= 0.9 else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""The Triton answers of a manifest under fusecheck and under ttsem, in processor time.

Each run has an empty cache, so start-up and compiles count. It installs ttsem 0.1.0 into a
temporary folder. The answers run unconfined, since time in ttsem's sandbox cannot be counted.
Run scripts/test first.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BUILD, header, row

WANTED = 3  # times as soon as ttsem


def spent(command: list[str], path: str = "") -> tuple[float, subprocess.CompletedProcess[str]]:
    def so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(("TRITON_CACHE_DIR", "FUSECHECK_CACHE_DIR"), folder)
        before = so_far()
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=folder,
            env=os.environ | caches | {"PYTHONPATH": path},
        )
        return so_far() - before, done


def main() -> int:
    manifest = Path(sys.argv[1]).absolute()
    entries = [json.loads(line) for line in manifest.read_text().splitlines()]
    build = json.loads((BUILD / "lib/fusecheck/build.json").read_text())
    ours = [f"{BUILD}/bin/fusecheck", "--device", "emulator"]
    header("Answer", "ttsem, s", "Its exit status", "check, s", "Its exit status")
    theirs, checks = [], []
    with tempfile.TemporaryDirectory() as folder:
        install = ["-m", "pip", "install", "-q", "--no-deps", "--target", folder, "ttsem==0.1.0"]
        subprocess.run([build["executable"], *install], check=True)
        for entry in entries:
            task, answer = (str(manifest.parent / entry[name]) for name in ("task", "answer"))
            peer = [build["executable"], "-m", "ttsem", "judge", "--no-sandbox", task, answer]
            seconds, judged = spent(peer, f"{folder}:{build['extras']}")
            own, checked = spent([*ours, "check", answer, "--against", task, "--first"])
            theirs.append(seconds)
            checks.append(own)
            row(entry["id"], f"{seconds:.1f}", judged.returncode, f"{own:.1f}", checked.returncode)
    graded = spent([*ours, "grade", str(manifest), "--out", "results.jsonl"])[0] / len(entries)
    print(f"\nMedian of ttsem: {statistics.median(theirs):.1f} s")
    print(f"Median of check: {statistics.median(checks):.1f} s")
    print(f"Means: ttsem {statistics.mean(theirs):.1f} s, grade {graded:.1f} s")
    return 0 if statistics.mean(theirs) >= WANTED * graded else 1


if __name__ == "__main__":
    sys.exit(main())

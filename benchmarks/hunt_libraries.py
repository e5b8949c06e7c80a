#!/usr/bin/env python3
"""Checks each target of hunts/ with the library that is installed, and counts the verdicts.

The findings are printed as they come, and are saved in the corpus. Run scripts/test first.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from measure import BUILD, ROOT, header, row, target_names

FILES = {
    path.stem.removesuffix("_targets"): str(path)
    for path in sorted((ROOT / "benchmarks/hunts").glob("*_targets.py"))
}
VERDICTS = ("pass", "fail", "inconclusive")


def check(target: str, corpus: str, options: list[str]) -> tuple[str, int]:
    """Its verdict and its judged cases."""
    with tempfile.NamedTemporaryFile() as report:
        command = [f"{BUILD}/bin/fusecheck", "check", target, "--corpus", corpus, *options]
        done = subprocess.run([*command, "--json", report.name], capture_output=True, text=True)
        print(corpus, done.stdout or done.stderr, flush=True)
        if done.returncode not in (0, 1, 3):
            return "inconclusive", 0
        with open(report.name) as file:
            (record,) = json.load(file)["targets"]
    return record["verdict"], record["cases"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `check`.")
    parser.add_argument("--libraries", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--corpus", default="hunted", help="it gets a folder for each library")
    parser.add_argument("--at-once", type=int, default=1, help="targets")
    given, options = parser.parse_known_args()
    with ThreadPoolExecutor(given.at_once) as pool:
        runs = {
            library: [
                pool.submit(
                    check, f"{FILES[library]}::{name}", f"{given.corpus}/{library}", options
                )
                for name in target_names(FILES[library])
            ]
            for library in given.libraries
        }
    header("Library", "Operations", *map(str.capitalize, VERDICTS), "Judged cases")
    for library, checks in runs.items():
        verdicts, cases = zip(*(run.result() for run in checks), strict=True)
        counts = Counter(verdicts)
        row(library, len(checks), *(counts[verdict] for verdict in VERDICTS), sum(cases))


if __name__ == "__main__":
    main()

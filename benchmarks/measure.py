#!/usr/bin/env python3
"""Measures detection, false alarms or speed. Run scripts/test first, which builds all it needs."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("FUSECHECK_BUILD_DIR", ROOT / "build"))
Record = dict[str, Any]


def fusecheck(device: str, *arguments: object) -> list[Record]:
    """The targets' records of one run from an empty corpus."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [
            BUILD / "bin/fusecheck",
            *arguments,
            "--device",
            device,
            "--corpus",
            folder,
            "--json",
            report,
        ]
        result = subprocess.run(
            [str(part) for part in command], capture_output=True, text=True, check=False
        )
        if not report.exists():
            sys.exit(result.stderr)
        records: list[Record] = json.loads(report.read_text())["targets"]
    if "WRONG" in result.stdout or any(
        "/" not in record["name"] and record["verdict"] != "pass" for record in records
    ):
        print(result.stdout, file=sys.stderr)
    return records


def detection(options: argparse.Namespace) -> bool:
    """Each specimen on each seed. The selftest judges the kind, the size and the explanation."""

    def hunt(seed: int) -> list[Record]:
        return fusecheck(options.device, "selftest", "--seed", seed, "--time", 10, "--cases", 1)

    with ThreadPoolExecutor(options.jobs) as pool:
        runs = list(pool.map(hunt, range(1, options.seeds + 1)))
    print(
        "| Specimen | Found | Median s | Worst s | Worst s, shrunk | Worst case number | Elements |"
    )
    print("|---|---|---|---|---|---|---|")
    good = True
    for records in zip(*runs):
        if "/" not in records[0]["name"]:
            continue
        found = [record for record in records if record["as_expected"]]
        good = good and len(found) == len(runs)
        findings = [record["findings"][-1] for record in found] or [
            {"found_after_seconds": 0, "found_at": 0, "elements": 0}
        ]
        times = [finding["found_after_seconds"] for finding in findings]
        print(
            f"| `{records[0]['name']}` | {len(found)}/{len(runs)} | {statistics.median(times):.2f} | {max(times):.2f} "
            f"| {max(record['seconds'] for record in records):.1f} | {max(finding['found_at'] for finding in findings)} "
            f"| {max(finding['elements'] for finding in findings)} |"
        )
    return good


def false_alarms(options: argparse.Namespace) -> bool:
    """Every correct built-in, for many cases."""
    records = fusecheck(
        options.device,
        "check",
        "--seed",
        options.seed,
        "--cases",
        options.cases,
        "--jobs",
        options.jobs,
    )
    print("| Target | Judged | Findings | Warnings | Discarded | Too loose | Seconds |")
    print("|---|---|---|---|---|---|---|")
    for record in records:
        discarded, loose = sum(record["discarded"].values()), sum(record["too_loose"].values())
        total = record["cases"] + discarded + loose
        print(
            f"| `{record['name']}` | {record['cases']} | {len(record['findings'])} | {len(record['warnings'])} "
            f"| {discarded / total:.2%} | {loose / total:.2%} | {record['seconds']:.0f} |"
        )
        for warning in record["warnings"]:
            print(
                f"{record['name']}: {warning['summary']}: {warning['needs']} {warning['details']}",
                file=sys.stderr,
            )
    return all(record["verdict"] == "pass" for record in records)


def speed(options: argparse.Namespace) -> bool:
    """rms_norm on one core, beside the same cases with plain ATen operations as the kernel."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    baseline = f"{BUILD}/tests/libcorrect.so::aten_rms_norm"
    records = fusecheck(
        options.device,
        "check",
        "rms_norm",
        baseline,
        "--seed",
        options.seed,
        "--cases",
        options.cases,
    )
    print("| Target | Judged cases a second | Worker's peak MB |")
    print("|---|---|---|")
    for record in records:
        print(
            f"| `{record['name']}` | {record['cases'] / record['seconds']:.0f} | {record['worker_peak_bytes'] / 1e6:.0f} |"
        )
    return all(record["verdict"] == "pass" for record in records)


def main() -> int:
    benchmarks = {"detection": detection, "false-alarms": false_alarms, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--device", choices=["emulator", "cuda"], default="emulator")
    parser.add_argument("--seeds", type=int, default=20, help="for detection")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=25_000, help="for each target")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    return 0 if benchmarks[options.benchmark](options) else 1


if __name__ == "__main__":
    sys.exit(main())

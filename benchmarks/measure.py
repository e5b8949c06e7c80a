#!/usr/bin/env python3
"""Measures detection, false alarms, speed or time limits. Run scripts/test first."""

import argparse
import itertools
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


def fusecheck(
    device: str,
    *arguments: object,
    corpus: str | None = None,
    environment: dict[str, str] | None = None,
) -> list[Record]:
    """The targets' records of one run, by default from an empty corpus."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [
            BUILD / "bin/fusecheck",
            arguments[0],
            "--device",
            device,
            "--corpus",
            corpus or folder,
            "--json",
            report,
            *arguments[1:],
        ]
        result = subprocess.run(
            [str(part) for part in command],
            capture_output=True,
            text=True,
            check=False,
            env=os.environ | (environment or {}),
        )
        if not report.exists():
            sys.exit(result.stderr)
        records: list[Record] = json.loads(report.read_text())["targets"]
    if "WRONG" in result.stdout or any(
        "/" not in record["name"] and record["verdict"] != "pass" for record in records
    ):
        print(result.stdout, file=sys.stderr)
    return records


def target_names(*files: str) -> list[str]:
    return subprocess.check_output(
        [f"{BUILD}/bin/fusecheck", "list", *files], text=True
    ).splitlines()


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")


def detection(options: argparse.Namespace) -> bool:
    """Each specimen on each seed. The selftest judges the kind, the size and the explanation."""

    def hunt(name: str, seed: int) -> list[Record]:
        return fusecheck(options.device, "selftest", name, "--seed", seed)

    pool = ThreadPoolExecutor(options.jobs)
    names = options.targets or [name for name in target_names() if "/" in name]
    hunts = [[pool.submit(hunt, name, seed + 1) for seed in range(options.seeds)] for name in names]
    header("Specimen", "Found", "Median s", "Worst s", "Worst s, shrunk", "Elements")
    good = True
    for runs in hunts:
        records = [record for run in runs for record in run.result()]
        if not records:
            continue  # this device does not show it
        findings = [record["findings"][-1] for record in records if record["as_expected"]]
        good = good and len(findings) == len(runs)
        times = [finding["found_after_seconds"] for finding in findings] or [float("nan")]
        row(
            f"`{records[0]['name']}`",
            f"{len(findings)}/{len(runs)}",
            f"{statistics.median(times):.2f}",
            f"{max(times):.2f}",
            f"{max(record['seconds'] for record in records):.1f}",
            max((finding["elements"] for finding in findings), default="-"),
        )
    return good


def false_alarms(options: argparse.Namespace) -> bool:
    """Every correct built-in, for many cases."""
    records = fusecheck(
        options.device,
        "check",
        *options.targets,
        "--seed",
        options.seed,
        "--cases",
        options.cases,
        "--jobs",
        options.jobs,
    )
    header("Target", "Judged", "Findings", "Warnings", "Discarded", "Too loose", "Seconds")
    for record in records:
        discarded, loose = sum(record["discarded"].values()), sum(record["too_loose"].values())
        total = record["cases"] + discarded + loose
        row(
            f"`{record['name']}`",
            record["cases"],
            len(record["findings"]),
            len(record["warnings"]),
            f"{discarded / total:.2%}",
            f"{loose / total:.2%}",
            round(record["seconds"]),
        )
        for warning in record["warnings"]:
            print(record["name"], warning, file=sys.stderr)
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
    header("Target", "Judged cases a second", "Worker's peak MB")
    for record in records:
        rate = round(record["cases"] / record["seconds"])
        row(f"`{record['name']}`", rate, record["worker_peak_bytes"] // 10**6)
    return all(record["verdict"] == "pass" for record in records)


def emulator(options: argparse.Namespace) -> bool:
    """Each built-in on one core, with every checker on."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    records = fusecheck(
        "emulator", "check", *options.targets, "--seed", options.seed, "--cases", options.cases
    )
    header("Target", "Million warp instructions", "Million a second")
    for record in records:
        millions = record["warp_instructions"] / 1e6
        row(f"`{record['name']}`", round(millions), f"{millions / record['emulator_seconds']:.1f}")
    return all(record["verdict"] == "pass" for record in records)


def time_limit(options: argparse.Namespace) -> bool:
    """Targets that would run for minutes, beside one that is quick."""
    header("Verb", "Target", "--time", "Seconds", "Worker's peak MB")
    good = True
    for verb, limit in itertools.product(("check", "fuzz"), (5, 20)):
        targets = options.targets or [ROOT / "tests/python/slow_targets.py"]
        for record in fusecheck(options.device, verb, *targets, "--time", limit):
            peak = record["worker_peak_bytes"] // 10**6
            row(verb, f"`{record['name']}`", limit, f"{record['seconds']:.1f}", peak)
            good = good and record["seconds"] <= 1.1 * limit + 3
    return good


def main() -> int:
    benchmarks = {"detection": detection, "false-alarms": false_alarms, "speed": speed}
    benchmarks |= {"emulator": emulator, "time-limit": time_limit}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("targets", nargs="*", help="default: every built-in that fits")
    parser.add_argument("--device", choices=["emulator", "cuda"], default="emulator")
    parser.add_argument("--seeds", type=int, default=10, help="for detection")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=25_000, help="for each target")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    return 0 if benchmarks[options.benchmark](options) else 1


if __name__ == "__main__":
    sys.exit(main())

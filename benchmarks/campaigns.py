#!/usr/bin/env python3
"""Measures campaigns. Run scripts/test first, which builds all it needs."""

import argparse
import contextlib
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import BUILD, fusecheck, header, row, target_names


def guidance(options: argparse.Namespace) -> bool:
    """The time to find each fault behind a narrow branch, with `fuzz` and with `check`."""
    plugin = f"{BUILD}/tests/libnarrow.so"
    names = options.targets or [name for name in target_names(plugin) if name.startswith("narrow/")]

    def hunt(verb: str, name: str, seed: int) -> float:
        record = fusecheck(
            "emulator", verb, f"{plugin}::{name}", "--seed", seed, "--time", options.time, "--first"
        )[0]
        return min(
            (float(f["found_after_seconds"]) for f in record["findings"]), default=float("inf")
        )

    header("Fault", "`fuzz` finds", "Median s", "`check` finds", "Median s", "Ratio")
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = {
            name: [
                [pool.submit(hunt, verb, name, seed) for seed in range(1, 11)]
                for verb in ("fuzz", "check")
            ]
            for name in names
        }
        for name, both in runs.items():
            guided, blind = ([run.result() for run in side] for side in both)
            ours, theirs = statistics.median(guided), statistics.median(blind)
            over, theirs = "> " * (theirs > options.time), min(theirs, options.time)
            found = [
                f"{sum(seconds <= options.time for seconds in side)}/10" for side in (guided, blind)
            ]
            row(
                f"`{name}`",
                found[0],
                f"{ours:.2f}",
                found[1],
                f"{over}{theirs:.1f}",
                f"{over}{theirs / ours:.0f}",
            )
    return True


def lines(options: argparse.Namespace) -> bool:
    """The source lines that a campaign reaches in each built-in kernel."""
    reached: dict[str, dict[tuple[str, int], bool]] = {}
    records = fusecheck(
        "emulator", "fuzz", *options.targets, "--time", options.time, "--jobs", options.jobs
    )
    for entry in (entry for record in records for entry in record["coverage"]["lines"]):
        known = reached.setdefault(entry["kernel"], {})
        known |= {
            (entry["file"], line): False
            for line in entry["missed"]
            if (entry["file"], line) not in known
        }
        known |= {(entry["file"], line): True for line in entry["reached"]}
    header("Kernel", "Lines", "Reached", "Missed")
    for kernel, known in reached.items():
        missed = [f"{Path(file).name}:{line}" for (file, line), hit in known.items() if not hit]
        row(f"`{kernel}`", len(known), f"{1 - len(missed) / len(known):.0%}", ", ".join(missed))
    return all(record["verdict"] == "pass" for record in records)


def scaling(options: argparse.Namespace) -> bool:
    """Judged cases a second at 1, 2, 4, … jobs."""
    header("Jobs", "Judged cases a second", "Speed-up")
    rates = []
    for jobs in (2**power for power in range(options.jobs.bit_length())):
        record = fusecheck(
            options.device, "fuzz", "rms_norm", "--time", options.time, "--jobs", jobs
        )[0]
        rates.append(record["cases"] / record["seconds"])
        row(jobs, round(rates[-1]), f"{rates[-1] / rates[0]:.1f}")
    return True


def descendants(pid: str) -> list[str]:
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            found += (task / "children").read_text().split()
    return found + [below for child in found for below in descendants(child)]


def proportional_megabytes() -> float:
    """Of all the processes below this one, with each shared page counted once."""
    kilobytes = 0
    for pid in descendants("self"):
        with contextlib.suppress(OSError, IndexError):
            kilobytes += int(
                Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
            )
    return kilobytes / 1000


def endurance(options: argparse.Namespace) -> bool:
    """False alarms and memory in one long campaign over the correct kernels."""
    samples = []
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            fusecheck,
            options.device,
            "fuzz",
            *options.targets,
            "--time",
            options.time,
            "--jobs",
            options.jobs,
            "--seed",
            options.seed,
        )
        while not run.done():
            samples.append(proportional_megabytes())
            time.sleep(2)
    totals: Counter[str] = Counter()
    header("Target", "Judged", "Findings", "Warnings", "Not judged", "Seconds")
    for r in run.result():
        counts = {
            "judged": r["cases"],
            "findings": len(r["findings"]),
            "warnings": len(r["warnings"]),
        }
        counts["others"] = sum(r["discarded"].values()) + sum(r["too_loose"].values())
        row(f"`{r['name']}`", *counts.values(), round(r["seconds"]))
        totals.update(counts)
        for warning in r["warnings"]:
            print(r["name"], warning, file=sys.stderr)
    row("All", *totals.values(), 2 * len(samples))
    # A single sample would depend on the cases of that moment.
    spans = [statistics.median(samples[end - 10 : end]) for end in range(30, len(samples), 15)]
    print("MB, each half minute from the first minute on:", *(round(span) for span in spans))
    return totals["findings"] == 0


def main() -> int:
    benchmarks = {function.__name__: function for function in (guidance, lines, scaling, endurance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("targets", nargs="*", help="default: every correct built-in")
    parser.add_argument("--device", choices=["emulator", "cuda"], default="emulator")
    parser.add_argument("--time", type=float, default=10, help="for each run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    return 0 if benchmarks[options.benchmark](options) else 1


if __name__ == "__main__":
    sys.exit(main())

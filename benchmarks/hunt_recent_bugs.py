#!/usr/bin/env python3
"""Hunts the 20 re-created bugs of recent_bugs/ on the emulator, and checks the fixed kernels.

A find counts only if its kind is one that the bug can cause. Run scripts/test first.
"""

import argparse
import functools
import sys

from measure import ROOT, fusecheck, header, row, target_names

READS = {"output", "bounds", "uninitialized"}
READS_IN_BACKWARD = {"gradient", "bounds", "uninitialized"}
# For each target, the pull request that fixed the original, and the kinds that count.
BUGS = {
    "to_chunk_end/partial-chunk": ("flash-linear-attention 1143", {"gradient"}),
    "relu_squared/strides-of-upstream": ("flash-linear-attention 1139", READS_IN_BACKWARD),
    "decay/unmasked-gate": ("flash-linear-attention 1135", {"bounds"}),
    "attend/straddling-tile": ("flash-linear-attention 1105", {"output"}),
    "relu_squared/no-mask": ("flash-linear-attention 1103", READS),
    "relu_squared/rows-on-grid-y": ("flash-linear-attention 1097", {"launch"}),
    "relu_squared/32-bit-stride": ("flash-linear-attention 1082", READS),
    "mix/delta-in-each-split": ("flash-linear-attention 1033", {"gradient"}),
    "attend/split-store": ("flash-linear-attention 1031", {"output", "race", "uninitialized"}),
    "with_penalty/unscaled": ("flash-linear-attention 963", {"gradient"}),
    "add_sinks/clamped-pair": ("FlashInfer 4525", {"bounds"}),
    "attend/finite-mask": ("FlashInfer 4401", {"output"}),
    "relu_squared/32-bit-row": ("FlashInfer 4263", READS),
    "quantize/rounded-twice": ("FlashInfer 4167", {"output"}),
    "route/bias-taken-back": ("FlashInfer 3875", {"output"}),
    "relu_squared/dense-in-backward": ("flash-attention 2545", READS_IN_BACKWARD),
    "attend/no-queries": ("flash-attention 2515", {"rejected"}),
    "relu_squared/dense-rows": ("vLLM 42739", READS),
    "merge/both-empty": ("vLLM 28181", {"output"}),
    "quantize/whole-blocks": ("SGLang 35593", {"rejected"}),
}


@functools.cache
def recent_targets() -> dict[str, str]:
    """By name, as `check` takes them."""
    files = sorted(map(str, (ROOT / "benchmarks/recent_bugs").glob("*.py")))
    return {name: f"{file}::{name}" for file in files for name in target_names(file)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the default is every target")
    parser.add_argument("--time", type=float, default=60, help="seconds for each target")
    options, others = parser.parse_known_args()
    specs = recent_targets()
    header("Target", "Fixed by", "Verdict", "Found as", "Judged cases", "Seconds")
    false_alarms = 0
    for name in options.names or specs:
        record = fusecheck(
            "emulator", "check", specs[name], "--first", "--time", options.time, *others
        )[0]
        fix, counted = BUGS.get(name, ("", set()))
        kinds = {finding["kind"] for finding in record["findings"]}
        false_alarms += name not in BUGS and record["verdict"] == "fail"
        row(
            f"`{name}`",
            fix,
            record["verdict"],
            ", ".join(sorted(kinds & counted)) or "-",
            record["cases"],
            f"{record['seconds']:.0f}",
        )
    return 1 if false_alarms else 0


if __name__ == "__main__":
    sys.exit(main())

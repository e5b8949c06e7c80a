#!/usr/bin/env python3
"""A Triton product of 1,024³ under `fusecheck audit`, on each emulated GPU."""

import sys

from beside_ttsem import fastest
from measure import BUILD, header, row

GPUS = ("h100", "b200", "rtx5090", "rtx4090", "a100")
MOST = 1.5  # times as long on the b200 as on the h100


def main() -> int:
    commands = ([f"{BUILD}/bin/fusecheck", "audit", "--gpu", gpu, "python"] for gpu in GPUS)
    spent = fastest(*((command, "matmul 1", 1, "") for command in commands))
    seconds = dict(zip(GPUS, (each.processor_seconds for each in spent), strict=True))
    header("GPU", "Seconds", "Over the h100's")
    for gpu, own in seconds.items():
        row(gpu, f"{own:.3f}", f"{own / seconds['h100']:.2f}")
    return int(seconds["b200"] > MOST * seconds["h100"])


if __name__ == "__main__":
    sys.exit(main())

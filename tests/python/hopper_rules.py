"""Launchers that keep or break one rule of sm_90a."""

from pathlib import Path

from launcher_pairs import targets_of

targets = targets_of(
    Path(__file__).with_suffix(".cu"), "-gencode=arch=compute_90a,code=compute_90a"
)

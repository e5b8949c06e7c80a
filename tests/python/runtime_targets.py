"""Launchers that keep or break one rule of the CUDA runtime."""

from pathlib import Path

from launcher_pairs import targets_of

targets = targets_of(Path(__file__).with_suffix(".cu"), "--default-stream", "per-thread")

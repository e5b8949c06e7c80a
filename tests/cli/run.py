"""Runs one module of command-line tests against a built fusecheck."""

import argparse
import sys
import unittest
from pathlib import Path

import support

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--program", type=Path, required=True)
parser.add_argument("--plugins", type=Path, required=True)
parser.add_argument("--device", required=True)
parser.add_argument("--case", type=Path)
parser.add_argument("tests")
parser.parse_args(namespace=support.settings)

if support.settings.device == "cuda":
    probe = support.run(
        "check", "rms_norm", "--cases", "1", "--corpus", support.settings.plugins / "none"
    )
    if "no usable GPU" in probe.stderr:
        sys.exit(f"skipped: {probe.stderr}")

unittest.main(support.settings.tests, argv=[sys.argv[0], "-v"])

"""What the command-line tests share."""

import argparse
import contextlib
import json
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[2] / "corpus"
settings = argparse.Namespace()


def command(*arguments, device=None):
    return [
        str(part) for part in (settings.program, *arguments, "--device", device or settings.device)
    ]


def run(*arguments, device=None, cwd=None):
    return subprocess.run(
        command(*arguments, device=device),
        capture_output=True,
        text=True,
        errors="replace",
        cwd=cwd,
        check=False,
    )


def faulty(name):
    return f"{settings.plugins}/libfaulty.so::{name}"


def correct(name):
    return f"{settings.plugins}/libcorrect.so::{name}"


def narrow(name):
    return f"{settings.plugins}/libnarrow.so::{name}"


def wait_until(condition, seconds=120):
    """Returns what the condition gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def children(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            found += map(int, (task / "children").read_text().split())
    return sorted(found)


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def stored_case(target):
    """The corpus file of a specimen."""
    return next(
        path
        for path in sorted(CORPUS.glob("*/*.json"))
        if json.loads(path.read_text())["target"] == target
    )


class Test(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def report(self, status, *arguments, device=None):
        """Runs a verb in the test's own folder, expects the exit status, and returns the JSON."""
        self.result = run(*arguments, "--json", "report.json", device=device, cwd=self.folder)
        self.assertEqual(self.result.returncode, status, self.result.stdout + self.result.stderr)
        report = json.loads((self.folder / "report.json").read_text())
        self.assertEqual(report["device"], device or settings.device)
        return report

    def start(self, *arguments, **options):
        """Starts a verb in the test's own folder."""
        process = subprocess.Popen(
            command(*arguments, "--json", "report.json"),
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.terminate)
        return process

    def finish(self, process, status):
        self.output = process.communicate(timeout=300)[0]
        self.assertEqual(process.returncode, status, self.output)
        return json.loads((self.folder / "report.json").read_text())["targets"]

    def grown(self, corpus="corpus"):
        return set(self.folder.glob(f"{corpus}/*/coverage/*.json"))

    def check(self, status, target, *options):
        """The record of a search from an empty corpus."""
        corpus = tempfile.mkdtemp(dir=self.folder)
        return self.report(status, "check", target, "--corpus", corpus, *options)["targets"][0]

    def only(self, findings):
        self.assertEqual(len(findings), 1, findings)
        return findings[0]

    def expect_finding(self, target, kind, needs, elements, *options):
        """The target has one finding, which is shrunk, explained, and fails again when replayed."""
        record = self.check(1, target, *(options or ("--cases", "300")))
        finding = self.only(record["findings"])
        self.assertEqual(
            (finding["kind"], finding["elements"]), (kind, elements), self.result.stdout
        )
        self.assertRegex("; ".join(finding["needs"]), needs)
        replayed = self.report(1, "replay", finding["case_file"], *options)["targets"][0]
        self.assertEqual(replayed["findings"][0]["kind"], kind)
        return record

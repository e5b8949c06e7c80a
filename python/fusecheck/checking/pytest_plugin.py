"""Gives pytest fusecheck's options, a GPU for modules that ask, and a summary of the checks."""

import contextlib
import os
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from fusecheck.base import state
from fusecheck.checking import borrowed_gpu
from fusecheck.toolchain import engines

_OPTIONS = {
    "device": "auto, cuda or emulator",
    "gpu": "the GPU to emulate: a100, rtx4090, h100, b200, rtx5090 or all",
    "seed": "decides the cases",
    "cases": "judged cases for each check",
    "time": "seconds to search for each check",
    "jobs": "workers for each check",
    "timeout": "seconds without progress that count as a hang",
    "corpus": "where cases are read and saved",
    "baseline": "a file of waivers",
    "fail-on": "common, unusual or extreme: the rarest trigger whose findings fail",
}
_FLAGS = {
    "strict": "counts warnings and declined inputs as findings",
    "large": "adds cases of over 2^31 elements",
    "deterministic": "requires the same bits from every call with the same arguments",
    "batch-invariant": "requires the same bits for a row whatever else is in the batch",
    "update-baseline": "adds a waiver for each new finding",
}
_IMPORTS_FUSECHECK = re.compile(rb"^\s*(import|from)\s[\w., ]*\bfusecheck\b", re.MULTILINE)
_borrowers: set[Path] = set()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fusecheck", "fusecheck (these win over the arguments of check)")
    for name, text in _OPTIONS.items():
        group.addoption(f"--fusecheck-{name}", metavar=name.upper(), help=text)
    for name, text in _FLAGS.items():
        group.addoption(f"--fusecheck-{name}", action="store_true", help=text)


def pytest_configure(config: pytest.Config) -> None:
    given = {name: config.getoption(f"--fusecheck-{name}") for name in _OPTIONS | _FLAGS}
    for path in ("corpus", "baseline"):  # a test may change the folder
        given[path] = given[path] and config.invocation_params.dir / given[path]
    state.overrides = {name: value for name, value in given.items() if value}
    state.records = []


def _may_borrow(collector: pytest.Collector) -> bool:
    """A worker and an audited command have their GPU already."""
    return (
        isinstance(collector, pytest.Module)
        and collector.path.is_file()
        and state.device is None
        and "FUSECHECK_AUDIT" not in os.environ
        and _IMPORTS_FUSECHECK.search(collector.path.read_bytes()) is not None
        and engines.resolve_device() == "emulator"
        and not engines.has_gpu()
    )


@pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    if not _may_borrow(collector):
        yield
        return
    with borrowed_gpu.lent_if_asked() as asked:
        yield
    if asked:
        _borrowers.add(collector.path)


@pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    with contextlib.ExitStack() as stack:
        if item.path in _borrowers:
            borrowed_gpu.lend(stack)
        yield


@pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    """Records travel with the report, which also brings them back from pytest-xdist's workers."""
    outcome = yield
    outcome.get_result().fusecheck, state.records = state.records or [], []


def _line(record: dict[str, Any]) -> str:
    device = record["device"] + (f" ({record['gpu']})" if "gpu" in record else "")
    counts = [f"{record['cases']} cases on {device} in {record['seconds']:.1f} s"]
    counts += [
        f"{len(record[field])} {field.replace('_', ' ')}"
        for field in ("warnings", "waived", "stale_waivers")
        if record[field]
    ]
    return f"{record['verdict'].upper():<4} {record['name']}: {', '.join(counts)}"


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (report for group in terminalreporter.stats.values() for report in group)
    records = [record for report in reports for record in getattr(report, "fusecheck", [])]
    if records:
        terminalreporter.section("fusecheck")
    for record in sorted(records, key=lambda record: record["name"]):
        lines = [_line(record), *(f"  {note}" for note in record["notes"])]
        lines += [f"  {found['summary']}: {found['case_file']}" for found in record["findings"]]
        lines += [f"  waived: {record['waiver']}"] if "waiver" in record else []
        lines += [f"  because {record['reason']}"] if "reason" in record else []
        for line in lines:
            terminalreporter.write_line("".join(c if c.isprintable() else " " for c in line))

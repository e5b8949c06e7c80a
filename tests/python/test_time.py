"""--time and Ctrl-C end a run with a report, whatever it is doing.

benchmarks/measure.py measures how closely the limit is kept.
"""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import HERE

FILE = HERE / "slow_targets.py"


@pytest.mark.parametrize("verb", ["check", "fuzz"])
def test_a_reference_that_hangs_is_named(shell, verb):
    options = ("--time", 3, "--timeout", 10000)
    record = shell.report(3, verb, f"{FILE}::hanging_reference", *options)["hanging_reference"]
    assert "reference" in record["reason"]


def test_a_long_import_in_the_first_call_is_no_hang(shell):
    for part in range(12):
        shell.write(f"part{part}.py", "import time; time.sleep(0.25)")
    file = shell.write(
        "lazy.py",
        """
        import fusecheck, importlib
        def kernel(x):
            for part in range(12):
                importlib.import_module(f"part{part}")
            return x + x
        target = fusecheck.Target("lazy", kernel, lambda x: x + x, "x[N]")
        """,
    )
    record = shell.report(0, "check", file, "--timeout", 2, "--cases", 30)["lazy"]
    assert record["discarded"] == {}


def test_a_finding_that_there_is_no_time_to_shrink_is_kept(shell):
    record = shell.report(1, "check", f"{FILE}::costly_trial", "--time", 5)["costly_trial"]
    finding = record["findings"][0]
    assert "no time to shrink it fully" in finding["details"]["note"]
    shell(1, "replay", finding["case_file"])


def test_a_finding_is_saved_and_shown_before_it_is_shrunk(shell):
    command = shell.command("check", f"{FILE}::costly_trial", "--time", 1000)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = next(line for line in process.stderr if "shrinking" in line)
        process.terminate()
    assert "output 0 is wrong" in line
    shell(1, "replay", line.split()[-1])


def test_a_terminal_shows_progress_and_ctrl_c_gives_a_report(shell):
    ours, theirs = pty.openpty()
    command = shell.command("check", f"{FILE}::quick", "--time", 1000, "--json", "report.json")
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b" cases" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    os.close(ours)
    record = json.loads(Path("report.json").read_text())["targets"][0]
    assert (record["verdict"], record["reason"]) == ("inconclusive", "it was interrupted")

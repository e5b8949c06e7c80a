"""ATen calls give the dtypes, strides and errors that a GPU has given."""

from pathlib import Path

import torch
from conftest import HERE

TABLE = HERE.parent / "aten"


def read(file):
    heading, *lines = Path(file).read_text().splitlines()
    return heading.rpartition("PyTorch ")[2], {line.split("\t")[0]: line for line in lines}


def test_each_call(shell):
    if shell.device == "emulator":
        # Some calls fail since their operator lacks a dtype, which makes an audit inconclusive.
        command = shell.command("audit", "--cases", 0)
        shell.run(3, [*command, "python", str(TABLE / "calls.py"), "found.txt"])
    else:
        shell.python(0, TABLE / "calls.py", "found.txt")
    version, expected = read(TABLE / "answers.txt")
    _, found = read("found.txt")
    assert len(found) >= 200 and found.keys() == expected.keys()
    differing = [call for call in found if found[call] != expected[call]]
    if torch.__version__.split(".")[:2] != version.split(".")[:2]:
        # Later releases keep channels last here on every device, before any kernel is chosen.
        differing = [call for call in differing if "F.group_norm" not in call]
    assert [found[call] for call in differing] == [expected[call] for call in differing]

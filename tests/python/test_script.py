"""`show --python`: the script fails while the fault is there, and needs no fusecheck."""

import re
from pathlib import Path

KERNELS = """
import torch

FAULTY = True

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * (2 + FAULTY * (grad.stride(0) == 0))

def overwriting(x, *, factor):
    return (x.data if FAULTY else x.clone()).mul_(factor) * 1

def top(x, y):
    return x.flip(0).sort(0).values + FAULTY * y, x.argsort(0)

class Linear(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) - FAULTY * self.bias
"""

TARGETS = """
import fusecheck, torch
from kernels import Linear, Scale, overwriting, top

def reference(x):
    return x * TWO

TWO = 2
ONE = {"dtypes": [torch.float32], "skip": ["unvalidated"]}
targets = [
    fusecheck.Target('a "quoted"\\nimport os', Scale, reference,
        "lambda[N] where N >= 2", layouts=["expanded"], **ONE),
    fusecheck.Target("mutation", overwriting, lambda x, factor: x * factor,
        "x[N]: const, *, factor = 3", layouts=["dense"], **ONE),
    fusecheck.Target("flash_decoding", top, lambda x, y: tuple(x.sort(0)), "x[N], y[N]: const",
        prepare=lambda x, y: (x.exp(), y), observe=lambda values, order, x: (values, x[order]),
        **ONE),
    fusecheck.Target.module(Linear, torch.nn.Linear,
        "x[B, In], in_features = In, out_features = Out", **ONE),
]
"""


def test_scripts(shell, monkeypatch):
    shell.write("kernels.py", KERNELS)
    records = shell.report(1, "check", shell.write("targets.py", TARGETS), "--cases", 30)
    scripts = []
    for number, record in enumerate(records.values()):
        scripts.append(shell.script(record["findings"][0]["case_file"], f"script{number}.py"))
        assert "fusecheck" not in shell.stdout and "\nimport os" not in shell.stdout
    assert len(scripts) == 4

    monkeypatch.delenv("PYTHONPATH")
    Path("targets.py").unlink()
    errors = ["gradient of lambda is", "x was overwritten", "output 0 is", "output 0 is"]
    for script, error in zip(scripts, errors, strict=True):
        assert f"AssertionError: {error}" in shell.python(1, script)
    shell.write("kernels.py", KERNELS.replace("FAULTY = True", "FAULTY = False"))
    for script in scripts:
        assert "no fault seen" in shell.python(0, script)


def test_a_case_replays_from_another_folder_and_names_the_code_that_it_loads(shell, monkeypatch):
    shell.write("kernels.py", KERNELS)
    target = shell.write("targets.py", TARGETS) + "::mutation"
    finding = shell.report(1, "check", target, "--cases", 5)["mutation"]["findings"][0]
    case = Path(finding["case_file"]).resolve()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for status, verb in ((1, ["replay"]), (1, ["shrink"]), (0, ["show", "--python"])):
        assert re.search(r"loading \S*targets.py, which \S+ names", shell(status, *verb, case))
        assert "code of the plugin" in " ".join(shell(0, verb[0], "--help").split())

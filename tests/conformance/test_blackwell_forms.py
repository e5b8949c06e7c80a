"""The emulator decodes just those of Blackwell's forms that ptxas takes for a target."""

import re
import subprocess

import blackwell_forms
import emulated
import pytest
from fusecheck.toolchain import compilers

FORMS = blackwell_forms.all_forms()
TARGETS = {"sm_90a": "h100", "sm_100": "b200", "sm_100f": "b200", "sm_100a": "b200"}
TARGETS |= {"sm_120": "rtx5090", "sm_120f": "rtx5090", "sm_120a": "rtx5090"}


def refused_by_ptxas(target, folder):
    refused, left = set(), FORMS
    while True:  # it stops after some kinds of error
        (folder / "forms.ptx").write_text(blackwell_forms.ptx(target, left))
        ptxas = compilers.nvcc().with_name("ptxas")
        command = [ptxas, f"-arch={target}", "-O0", "-e", "test", "-o", "forms.cubin", "forms.ptx"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode == 0:
            return refused
        lines = re.findall(r"line (\d+); (?:error|fatal)", done.stderr)
        assert lines, done.stderr
        refused |= {left[int(line) - blackwell_forms.FIRST_LINE] for line in lines}
        left = [form for form in left if form not in refused]


def is_refused(target, form):
    """Its operands are nonsense, so a form that is decoded mostly ends in another fault."""
    said = emulated.launch(blackwell_forms.ptx(target, [form]), 32, bytes(8), 8)
    return isinstance(said, str) and "the PTX instruction" in said


@pytest.mark.parametrize("target", TARGETS)
def test_the_emulator_refuses_what_ptxas_refuses(use_gpu, tmp_path, target):
    use_gpu(TARGETS[target])
    theirs = refused_by_ptxas(target, tmp_path)
    assert 0 < len(theirs) < len(FORMS)
    assert [form for form in FORMS if is_refused(target, form) != (form in theirs)] == []


@pytest.mark.parametrize(
    "target, gpu", [("sm_100a", "b200"), ("sm_100f", "b200"), ("sm_120a", "rtx5090")]
)
def test_another_gpu_names_the_one_to_use(use_gpu, target, gpu):
    kernel = blackwell_forms.ptx(target, ["ret"])
    for other in {"h100", "b200", "rtx5090"} - {gpu}:
        use_gpu(other)
        assert f"code for {target} on the {other}; use --gpu {gpu}" in emulated.launch(
            kernel, 1, bytes(8), 8
        )

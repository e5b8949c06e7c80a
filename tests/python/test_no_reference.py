"""A kernel with None for a reference is compared with itself on dense copies."""

import fusecheck
import pytest
import torch
from conftest import HERE
from unreferenced_targets import CORRECT, FAULTS, Scale

FILE = HERE / "unreferenced_targets.py"


def test_each_fault_is_found_and_no_correct_operation_is_accused(shell):
    records = shell.report(1, "check", FILE, "--cases", 300)
    assert {name: records[name]["verdict"] for name in CORRECT} == dict.fromkeys(CORRECT, "pass")
    for name, (kind, words) in FAULTS.items():
        (finding,) = records[name]["findings"]
        assert kind in [symptom["kind"] for symptom in finding["symptoms"]], shell.output
        assert words in " ".join(finding["needs"]), shell.output
    shell(1, "replay", records["wrong_slope"]["findings"][0]["case_file"])


def test_an_example_keeps_its_shapes_and_values(device):
    def kernel(x, w, rows, fault):
        return Scale.apply(x[rows], w, fault)

    example = torch.randn(5, 3), torch.randn(3), torch.tensor([4, 0])
    record = fusecheck.check(kernel, None, (*example, ""), cases=100, device=device)
    assert record["signature"] == 'x[5, 3], w[3], rows[2]: int64, fault = ""'
    with pytest.raises(fusecheck.Failure, match="gradient of w is wrong"):
        fusecheck.check(kernel, None, (*example, "ignores_upstream"), cases=100, device=device)


def test_an_option_that_needs_a_reference_says_so():
    with pytest.raises(fusecheck.UsageError, match="wider_reference needs a reference"):
        fusecheck.Target("a", abs, None, "x[N]", wider_reference=True)

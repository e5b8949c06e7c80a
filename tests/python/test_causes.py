"""One mistake gives one finding, which says truly what it needs, and two mistakes give two."""

import fusecheck
import pytest
from conftest import HERE

TARGETS = HERE / "cause_targets.py"
NEEDS = {
    "last_stride": ["the last stride of x is not 1"],
    "constant": [""],
    "threshold": ["D ≥ 200"],
    "remainder": ["N % 64 ≠ 0"],
    "product": ["N × D > 1,024"],
    "segment": ["cu has an empty segment"],
    "second_backward": ["a second backward on the same graph"],
    "layout_and_call": ["a second backward on the same graph; x is not contiguous"],
    "one_buffer": ["an earlier call with other values"],
    "one_output_twice": [""],
    "in_place": [""],
    "refusal": [""],
    "two_triggers": ["a second backward on the same graph", "x needs no gradient"],
    "two_gradients": ["", "N ≥ 2"],
    "size_and_layout": ["D ≥ 40", "x is not contiguous"],
}


def needs_of(findings):
    return sorted("; ".join(finding["needs"]) for finding in findings)


@pytest.mark.parametrize("seed", [1, 2])
def test_each_mistake_is_one_finding(shell, seed):
    records = shell.report(1, "check", TARGETS, "--cases", 200, "--seed", seed)
    assert {name: needs_of(record["findings"]) for name, record in records.items()} == NEEDS
    first = {name: record["findings"][0] for name, record in records.items()}
    assert first["last_stride"]["promise"] == "x[N, D]: last_contiguous"
    assert len({symptom["kind"] for symptom in first["last_stride"]["symptoms"]}) > 1
    assert first["one_buffer"]["summary"] == "output 0 is a buffer that the next call overwrites"
    assert first["one_output_twice"]["summary"] == "output 1 is an undeclared alias of output 0"
    assert {"circumstance": "backward_twice"} in first["layout_and_call"]["cause"]["needs"]
    assert first["refusal"]["kind"] == "rejected"
    assert first["threshold"]["likely"] == ""
    assert [f["level"] for f in records["size_and_layout"]["findings"]] == ["common", "unusual"]


def test_a_script_shows_a_buffer_that_is_returned_twice(shell):
    errors = {
        "one_buffer": "AssertionError: an earlier result was overwritten",
        "one_output_twice": "AssertionError: two outputs are one buffer",
    }
    records = shell.report(1, "check", *(f"{TARGETS}::{name}" for name in errors), "--cases", 60)
    for name, error in errors.items():
        script = shell.script(records[name]["findings"][0]["case_file"])
        assert error in shell.python(1, script, path=[HERE])


def test_a_kernel_that_is_its_own_reference_has_no_wrong_results():
    def kernel(x, w):
        return x * (w // 2 if w.is_floating_point() else w)

    record = fusecheck.check(kernel, kernel, "x[N]: const, w[N]: const int32 in 0..9", cases=400)
    assert record["warnings"] == []

"""PyTorch and Triton's host side behave on the emulator as they do on a GPU."""

import pytest
from conftest import HERE

WRONG = {
    "cpu_operand": "rejected",
    "host_copy_in_a_graph": "stream",
    "overtakes_an_operator": "race",
    "side_stream": "stream",
    "fractional_grid": "rejected",
    "key_without_the_size": "uninitialized",
    "tuned_apart": "output",
    "shape_in_a_table": "output",
}


def test_wrappers(shell, monkeypatch):
    if shell.device != "emulator":
        pytest.skip("it is about the emulator")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    records = shell.report(1, "check", HERE / "wrapper_targets.py", "--cases", 300, "--first")
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if name in WRONG else "pass" for name in records}, shell.output
    for name, kind in WRONG.items():
        assert kind in [symptom["kind"] for symptom in records[name]["findings"][0]["symptoms"]]
    assert "fill" in records["benchmark"]["account"]["kernels"]


def test_a_gpu_answers_for_its_generator_and_its_memory(shell):
    if shell.device != "cuda":
        pytest.skip("the test above covers the emulator")
    for name in ("default_generator", "memory_in_use"):
        shell(0, "check", f"{HERE / 'wrapper_targets.py'}::{name}", "--cases", 20)

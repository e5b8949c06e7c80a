"""What fusecheck, PyTorch or a compiler lacks is never the kernel's fault."""

import threading

import fusecheck
import pytest
import torch
from conftest import HERE
from fusecheck.base import state


def check(shell, status, group, names, *options):
    specs = [f"{HERE}/blameless_targets.py::{group}/{name}" for name in names]
    records = shell.report(status, "check", *specs, *options)
    return {name.partition("/")[2]: record for name, record in records.items()}


def test_what_the_device_lacks_is_inconclusive_by_name(shell):
    lacks = {"snapshot": "snapshot"}
    if shell.device == "emulator":
        lacks["property"] = "Properties.pci_bus_id"
        check(shell, 0, "asking", ["statistics", "counter", "seed"], "--cases", 20)
    check(shell, 0, "asking", ["graph"], "--cases", 20)
    for name, record in check(shell, 3, "asking", lacks, "--cases", 20).items():
        assert record["verdict"] == "inconclusive" and lacks[name] in record["reason"]


def test_a_result_that_is_zero_by_cancellation(shell):
    names = ["batch_norm", "instance_norm", "layer_norm", "centred", "softmax"]
    check(shell, 0, "cancelling", names, "--cases", 1500)


def test_what_training_code_does(shell):
    right = ["checkpoint", "subclass", "reduce_overhead", "partial_sums"]
    records = check(
        shell, 1, "training", [*right, "checkpoint_wrong", "subclass_wrong"], "--cases", 60
    )
    assert [records[name]["verdict"] for name in right] == ["pass"] * len(right)
    for name, summary in (("checkpoint_wrong", "gradient of x"), ("subclass_wrong", "output 0")):
        assert [found["summary"] for found in records[name]["findings"]] == [f"{summary} is wrong"]


@pytest.mark.parametrize("way", ["operator", "launch"])
def test_a_real_gpu_s_tensor_in_an_emulated_check(device, monkeypatch, way):
    if device != "cuda":
        pytest.skip("it needs a real GPU beside the emulator")
    from planted_targets import product

    monkeypatch.setitem(state.overrides, "device", "emulator")
    real, lock = torch.ones(8, device="cuda"), threading.Lock()

    def kernel(x):
        with lock:  # which keeps it from being sent to a worker
            if way == "operator":
                return x * real
            y = torch.empty_like(x)
            product[(1,)](x, real, y, 8, 0, 1.0)
            return y

    with pytest.raises(fusecheck.Inconclusive, match="a tensor in a real GPU's memory"):
        fusecheck.check(
            kernel, torch.clone, "x[8]", dtypes="float32", layouts="dense", backward=False, cases=20
        )
    assert (real + real).sum().item() == 16

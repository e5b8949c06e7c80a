"""A pass says what it tried, and what was never judged is no pass."""

import re
from pathlib import Path

import fusecheck
import pytest
import torch
from arithmetic import gated, widened
from conftest import HERE

RIGHT = widened(gated)
ROWS = "a[N, D], b[N, D]"


def no_float16(a, b):
    if a.dtype == torch.float16:
        raise TypeError("this reference has no float16")
    return RIGHT(a, b)


def one_mode(a, b, mode):
    return {"plain": RIGHT}[mode](a, b)


def detached(a, b):
    return RIGHT(a, b).detach()


def writes_nothing(a, b):
    a.add(b)


@pytest.mark.parametrize(
    ("kernel", "reference", "signature", "reason"),
    [
        (RIGHT, no_float16, ROWS, "float16 was never judged: .*this reference has no float16"),
        (
            lambda a, b, mode: RIGHT(a, b),
            one_mode,
            ROWS + ", mode in {'plain', 'fast'}",
            'mode = "fast" was never judged: .*KeyError',
        ),
        (RIGHT, detached, ROWS, "gradient of a was never judged"),
        (writes_nothing, writes_nothing, ROWS, "the reference returns nothing"),
    ],
)
def test_what_was_never_judged_is_no_pass(kernel, reference, signature, reason):
    with pytest.raises(fusecheck.Inconclusive) as failure:
        fusecheck.check(kernel, reference, signature, cases=60)
    assert re.search(reason, failure.value.record["reason"])


def test_a_dtype_that_the_kernel_always_refuses_is_no_pass():
    def kernel(x, gain):
        assert gain.dtype == x.dtype
        return x * gain

    with pytest.raises(fusecheck.Inconclusive, match="gain is float32 was never judged"):
        fusecheck.check(
            kernel,
            lambda x, gain: (x * gain).to(x.dtype),
            "x[N, D], gain[D]: float|float32",
            dtypes=["float16"],
            cases=60,
        )


def test_a_kernel_that_launches_nothing_says_so(capsys):
    record = fusecheck.check(RIGHT, RIGHT, ROWS, cases=40)
    assert record["account"]["kernels"] == []
    assert record["account"]["judged"] == ["output 0", "gradient of a", "gradient of b"]
    assert "none but PyTorch's own" in capsys.readouterr().out


def test_every_report_has_the_account(shell):
    target = f"{HERE}/reach_targets.py::table"
    account = shell.report(0, "check", target, "--cases", 200, "--html", "a.html")["table"][
        "account"
    ]
    assert account["sizes"]["D"] == 256
    assert account["sizes"]["N"] >= account["together"]["N"] > 256
    assert (account["dtypes"], account["kernels"]) == (["float16"], ["copy_rows"])
    assert {"gradients", "over 2^31 elements (--large)"} <= set(account["not_tried"])
    shown = shell.output
    shell(0, "report", "report.json", "--html", "again.html")
    for text in (shown, Path("a.html").read_text(), Path("again.html").read_text()):
        for part in (f"N to {account['sizes']['N']:,}, D to 256", "a steady error of", "copy_rows"):
            assert part in text


def test_both_devices_get_a_record_and_a_gpu_says_that_no_race_checker_ran(shell):
    if shell.device != "cuda":
        pytest.skip("it needs a real GPU beside the emulator")
    [alone] = shell.report(0, "check", "rms_norm", "--cases", 30).values()
    assert any("race checker" in phrase for phrase in alone["account"]["not_tried"])
    said = shell.on("all")(0, "check", "rms_norm", "--cases", 30)
    assert said.count("PASS rms_norm") == 2 and said.count("on the emulator") == 1
    assert "device cuda, emulator: 2 pass" in said

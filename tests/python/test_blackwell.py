"""Triton's products and a quantizer on both Blackwells, with MX and NVFP4 in their signatures."""

import fusecheck
import pytest
import torch
from conftest import HERE

TARGETS = HERE / "blackwell_targets.py"


def verdicts_follow_names(shell, records):
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if "/" in name else "pass" for name in records}, shell.output


@pytest.mark.parametrize("gpu", ["b200", "rtx5090"])
def test_products_and_a_quantizer(shell, gpu):
    if shell.device != "emulator":
        pytest.skip("they need such a GPU")
    records = shell.report(1, "check", TARGETS, "--gpu", gpu, "--cases", 16, "--first")
    verdicts_follow_names(shell, records)
    assert records["mxfp8"]["notes"] == [
        f"the model of the {gpu} has not been compared with hardware"
    ]
    verdicts_follow_names(
        shell,
        shell.report(
            1,
            "check",
            "nvfp4_gemm",
            "nvfp4_gemm/unwritten-padding",
            "--gpu",
            gpu,
            "--cases",
            30,
            "--first",
        ),
    )


def test_an_older_gpu_names_the_one_to_use(shell):
    if shell.device != "emulator":
        pytest.skip("a real GPU is what it is")
    [record] = shell.report(3, "check", f"{TARGETS}::quantize", "--cases", 4).values()
    assert "use --gpu b200" in record["reason"]


@pytest.mark.parametrize("dtype, step", [(torch.float8_e8m0fnu, 1), (torch.float4_e2m1fn_x2, 16)])
def test_one_step_of_a_code_is_an_error(dtype, step):
    def stepped(x):
        codes = x.view(torch.uint8).clone()
        codes[-1] ^= step
        return codes.view(dtype)

    def copied(x):
        return x.view(torch.uint8).clone().view(dtype)

    signature = f"x[N]: {dtype} in 1.0..5.0"
    options = {"dtypes": "float32", "backward": False, "skip": "unvalidated", "cases": 20}
    assert fusecheck.check(copied, copied, signature, **options)["verdict"] == "pass"
    with pytest.raises(fusecheck.Failure, match="output 0 is wrong"):
        fusecheck.check(stepped, copied, signature, **options)


SWAPS = """
import torch
from fusecheck import Target

def swapped(x):
    pairs = x.view(torch.uint8)
    return (pairs << 4 | pairs >> 4).view(x.dtype)

def copied(x):
    return x.view(torch.uint8).clone().view(x.dtype)

options = dict(dtypes="float32", backward=False)
targets = [Target("swapped", swapped, copied, "x[N]: float4_e2m1fn_x2", **options)]
"""


def test_a_script_rebuilds_packed_values(shell):
    [record] = shell.report(1, "check", shell.write("swaps.py", SWAPS), "--first").values()
    script = shell.script(record["findings"][0]["case_file"])
    assert "output 0" in shell(1, "audit", "python", script)
    shell.write("swaps.py", SWAPS.replace("pairs << 4 | pairs >> 4", "pairs + 0"))
    assert "AssertionError" not in shell(3, "audit", "python", script)

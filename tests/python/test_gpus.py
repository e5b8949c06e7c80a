"""--gpu: what each emulated GPU says it is, what is built for it, and what a case remembers."""

import json
from pathlib import Path

import fusecheck
import pytest
import torch
from fusecheck.toolchain import architectures


@pytest.fixture(autouse=True)
def only_on_the_emulator(device):
    if device != "emulator":
        pytest.skip("a real GPU is what it is")


ASKS = """
import torch, triton
from fusecheck import Target

def wrong_on_ada(x):
    properties = torch.cuda.get_device_properties(0)
    driver = triton.runtime.driver.active
    said = (torch.cuda.get_device_capability(), properties.shared_memory_per_block_optin >> 10)
    assert said in [((8, 0), 163), ((8, 9), 99), ((9, 0), 227), ((10, 0), 227), ((12, 0), 99)]
    assert driver.get_current_target().arch == 10 * properties.major + properties.minor
    assert driver.utils.get_device_properties(0)["max_shared_mem"] >> 10 == said[1]
    return x + ("4090" in properties.name)

options = dict(dtypes="float32", layouts="dense", backward=False)
targets = [
    Target("asks", wrong_on_ada, torch.clone, "x[2]", **options),
    Target("plain", torch.clone, torch.clone, "x[2]", **options),
]
"""


def test_all_runs_each_gpu_and_a_case_keeps_its_own(shell):
    targets = shell.write("asks.py", ASKS)
    shell(1, "check", targets, "--cases", 20, "--gpu", "ALL", "--json", "all.json")
    records = json.loads(Path("all.json").read_text())["targets"]
    failed = [(r["name"], r["gpu"]) for r in records if r["verdict"] != "pass"]
    assert len(records) == 10 and failed == [("asks", "rtx4090")]
    for record in records:
        noted = any(phrase.startswith("other GPUs") for phrase in record["account"]["not_tried"])
        assert noted == (record["name"] == "asks")
    assert "FAILED asks" in shell(0, "report", "corpus")

    case = Path(records[2]["findings"][0]["case_file"])
    assert "(rtx4090)" in shell(1, "replay", case)
    assert "(h100)" in shell(0, "replay", case, "--gpu", "h100")
    stored = json.loads(case.read_text())
    del stored["gpu"]
    case.write_text(json.dumps(stored))
    assert "(a100)" in shell(0, "replay", case)
    assert "h100, b200, rtx5090 or all" in shell(2, "check", targets, "--gpu", "v100")


def test_check_takes_a_gpu():
    def kernel(x):
        return x + (torch.cuda.get_device_capability() == (8, 0))

    options = dict(dtypes="float32", layouts="dense", backward=False, cases=10)
    assert fusecheck.check(kernel, torch.clone, "x[2]", **options)["gpu"] == "h100"
    with pytest.raises(fusecheck.Failure) as caught:
        fusecheck.check(kernel, torch.clone, "x[2]", gpu="all", **options)
    assert caught.value.record["gpu"] == "a100"


@pytest.mark.parametrize(
    "flags, chosen",
    [
        ("-O3", ["80", "89", "90"]),
        ("-arch=sm_75", ["75", "75", "75"]),
        (
            "-gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90a,code=sm_90a",
            ["80", "80", "90a"],
        ),
        ("--generate-code=code=[sm_89],arch=compute_86 -arch sm_90", ["86", "86", "90"]),
        ("-gencode=arch=compute_100f,code=sm_100f", ["100f", "100f", "100f"]),
    ],
)
def test_the_newest_architecture_that_runs_is_built(flags, chosen):
    asked, others = architectures.split_flags(["-DA", *flags.split()])
    assert [architectures.choose(asked, own) for own in (80, 89, 90)] == chosen
    assert set(others) <= {"-DA", "-O3"}


GUARDED = """
import ctypes, fusecheck, torch

def target(name, *numbers):
    flags = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in numbers]
    file = fusecheck.load(name, "guarded.cu", extra_cuda_cflags=flags, is_python_module=False)

    def kernel(x):
        y = torch.empty_like(x)
        addresses = y.data_ptr(), torch.cuda.current_stream().cuda_stream
        ctypes.CDLL(file).run(*map(ctypes.c_void_p, addresses))
        return y

    return fusecheck.Target(name, kernel, torch.ones_like, "x[1]", dtypes="float32", backward=False)

targets = [target("several", "80", "90a", "100a"), target("too_new", "100a")]
"""


def test_guarded_code_runs_only_on_its_gpu(shell):
    shell.write(
        "guarded.cu",
        """
        __global__ void fill(float* y) {
        #if __CUDA_ARCH__ >= 900
          *y = 2;
        #else
          *y = 1;
        #endif
        }
        extern "C" void run(float* y, cudaStream_t stream) { fill<<<1, 1, 0, stream>>>(y); }
        """,
    )
    targets = shell.write("guarded.py", GUARDED)
    records = shell.report(1, "check", targets, "--cases", 5)
    assert records["several"]["verdict"] == "fail"
    assert "code for sm_100a on the h100" in records["too_new"]["reason"]
    said = shell(0, "check", f"{targets}::several", "--cases", 5, "--gpu", "a100")
    assert "other GPUs (it tests __CUDA_ARCH__ and has code for sm_100)" in " ".join(said.split())

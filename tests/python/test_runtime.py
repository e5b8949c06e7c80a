"""The emulated runtime refuses what CUDA refuses, and names what it cannot stand in for."""

import subprocess

import pytest
from conftest import HERE
from fusecheck.toolchain import compilers

FINDINGS = {
    "host_reads_device_memory": ("crash", "Segmentation fault"),
    "pageable_memory_in_a_kernel": ("bounds", "writes 4 bytes"),
    "use_after_free": ("bounds", "of a cudaMalloc allocation, which has been freed"),
    "copy_overtakes_a_kernel": ("stream", "a cudaMemcpy reads"),
    "halves_on_two_streams": ("stream", "which uses it on another stream"),
    "default_stream_waits_for_blocking_ones": ("stream", "which uses it on another stream"),
    "per_thread_stream": ("stream", "the thread's default stream"),
    "allocation_in_a_graph": ("stream", "cudaMalloc while the stream is being recorded"),
    "stack_in_a_graph": ("stream", "a local variable"),
    "event_in_a_graph": ("stream", "it waits for an event"),
    "branch_in_a_graph": ("stream", "it leaves work on another stream"),
    "pinned_read_too_early": ("race", "it reads pinned memory while a cudaMemcpy writes it"),
    "managed_written_too_early": ("stream", "the host writes managed memory while add_from reads"),
    "interleaved_on_two_streams": ("stream", "which uses it on another stream"),
    "refusal_that_is_handled": ("launch", "a block of (2048, 1, 1)"),
    "exit_on_an_error": ("bounds", "runtime_targets.cu:"),
    "barrier_across_the_grid": (
        "hang",
        "only 660 of its 661 blocks can be resident at once; in add_after_all_arrive<256>",
    ),
    "product_of_cublas": ("bounds", "cublasSgemm_v2 reads 2048 bytes of A"),
    "too_many_registers": ("launch", "registers each"),
    "packed_shared_memory": ("misaligned", "shared variable row"),
    "wmma_pitch": ("misaligned", "68 bytes apart"),
    "read_only_cache": ("race", "through the read-only cache"),
    "fence_scope": ("race", "nothing to order them"),
    "cooperative_grid": ("launch", "at most 4224 can be resident"),
    "managed_variable": ("output", ""),
    "driver_api": ("bounds", "add_one"),
}

OF_HOPPER = {
    "registers_of_the_block": ("sync", "waits for threads"),
    "overwritten_barrier": ("sync", "has overwritten"),
    "dependent_two_back": ("race", "no griddepcontrol.wait"),
}


@pytest.fixture(autouse=True)
def only_on_the_emulator(device):
    if device != "emulator":
        pytest.skip("a GPU forgives several of these")


def test_each_broken_rule_is_found_and_nothing_else(shell):
    records = shell.report(1, "check", HERE / "runtime_targets.py", "--cases", 400)
    verdicts = {name: record["verdict"] for name, record in records.items()}
    expected = dict.fromkeys(FINDINGS, "pass") | {f"{name}/wrong": "fail" for name in FINDINGS}
    assert verdicts == expected, shell.output
    for name, (kind, words) in FINDINGS.items():
        [finding] = records[f"{name}/wrong"]["findings"]
        assert finding["kind"] == kind and words in str(finding["details"]), name


CALLER = """
import ctypes, fusecheck, torch
library = ctypes.CDLL(LIBRARY)

def kernel(x):
    y = torch.empty_like(x)
    library.run(ctypes.c_void_p(y.data_ptr()))
    return y

targets = [fusecheck.Target("ones", kernel, torch.ones_like, "x[1]", dtypes="float32")]
"""


def test_hopper_s_own_rules(shell):
    records = shell.report(1, "check", HERE / "hopper_rules.py", "--cases", 30)
    assert len(records) == 2 * len(OF_HOPPER)
    for name, (kind, words) in OF_HOPPER.items():
        [finding] = records[f"{name}/wrong"]["findings"]
        assert finding["kind"] == kind and words in str(finding["details"]), name
        assert records[name]["verdict"] == "pass", shell.output


def test_an_instruction_that_the_gpu_lacks_is_named(shell):
    source = """
        import fusecheck, torch, triton, triton.language as tl
        @triton.jit
        def copy(x, y):
            tl.extra.cuda.gdc_launch_dependents()
            tl.store(y, tl.load(x))
        def kernel(x):
            copy[(1,)](x, y := torch.empty_like(x))
            return y
        target = fusecheck.Target("op", kernel, torch.clone, "x[1]: float32", backward=False)
    """
    shell(0, "check", shell.write("op.py", source), "--cases", 20)
    assert "which ptxas refuses: it needs sm_90" in shell(3, "check", "op.py", "--gpu", "rtx4090")


def test_a_static_runtime_runs_or_is_inconclusive_with_the_remedy(shell):
    shell.write(
        "own.cu",
        """
        __global__ void fill(float* y) { *y = 1; }
        extern "C" void run(float* y) { fill<<<1, 1>>>(y); }
        """,
    )
    flags = ["-shared", "-Xcompiler=-fPIC", "-cudart=static", "-arch=compute_80"]
    subprocess.run([compilers.nvcc(), *flags, "own.cu", "-o", "libown.so"], check=True)
    target = shell.write("own.py", CALLER.replace("LIBRARY", "'./libown.so'"))
    assert "fill runs on the default stream" in shell(1, "check", target, "--cases", 20)
    subprocess.run(["strip", "libown.so"], check=True)
    said = shell(3, "check", target)
    assert "linked into libown.so (build it with -cudart shared" in said


def test_the_rest_of_cublas_is_inconclusive_by_name(shell):
    shell.write(
        "blas.cpp",
        """
        extern "C" int cublasSscal_v2(void*, int, const float*, float*, int);
        extern "C" void run(float* y) { cublasSscal_v2(nullptr, 1, y, y, 1); }
        """,
    )
    load = "fusecheck.load('blas', 'blas.cpp', extra_ldflags=['-lcublas'], is_python_module=False)"
    said = shell(3, "check", shell.write("blas.py", CALLER.replace("LIBRARY", load)))
    assert "cublasSscal_v2, whose library has no PTX" in said

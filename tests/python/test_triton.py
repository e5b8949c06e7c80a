"""Triton's own compiled code, on the oldest supported release and on the one that is installed."""

import pytest
from conftest import HERE

TARGETS = HERE / "triton_targets.py"


@pytest.mark.parametrize("version", ["installed", "triton==3.6.0"])
def test_kernels(shell, release, version):
    path = [] if version == "installed" else [release(version)]
    records = shell.report(1, "check", TARGETS, "--cases", 60, path=path)
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if "/" in name else "pass" for name in records}, shell.output
    assert "TF32" in records["matmul"]["notes"][0]

    found = {name: record["findings"][0] for name, record in records.items() if "/" in name}
    assert "BLOCK: 4" in found["tuned/one-wrong"]["details"]["autotune"]
    assert "a first call" in found["tuned/no-reset"]["needs"][0]
    assert "no_such_name is not defined" in found["any/uncompilable"]["details"]["error"]
    assert found["copy/unmasked"]["kind"] == "bounds"
    if shell.device == "emulator":
        line = 1 + [
            "the line that the finding" in text for text in TARGETS.read_text().splitlines()
        ].index(True)
        assert found["copy/unmasked"]["details"]["source"] == f"{TARGETS}:{line}"


COMPILE_ERRORS = """
import torch, triton, triton.language as tl
from fusecheck import Target

@triton.jit
def helper(x, BLOCK: tl.constexpr):
    return tl.load(x + tl.arange(0, BLOCK))

@triton.heuristics({"BLOCK": lambda arguments: 3})
@triton.jit
def in_helper(x, BLOCK: tl.constexpr):
    helper(x, BLOCK)

@triton.jit
def in_library(x):
    values = tl.load(x + tl.arange(0, 2))
    tl.store(x, tl.sum(values, 5))

@triton.jit
def static_assert(x, BLOCK: tl.constexpr = 3):
    tl.static_assert(
        BLOCK % 16 == 0
    )

@triton.jit
def fp8(x):
    tl.store(x, tl.load(x).to(tl.float8e4nv).to(tl.float32))

def target(name, kernel):
    call = lambda x: kernel[(1,)](x)
    return Target(name, call, torch.clone, "x[2]", dtypes="float32", layouts="dense")

targets = [target(name, globals()[name]) for name in NAMES]
"""


@pytest.mark.parametrize("version", ["installed", "triton==3.6.0"])
def test_a_compile_error_names_the_kernel_s_line(shell, release, version):
    path = [] if version == "installed" else [release(version)]
    expected = {
        "in_helper": (7, "a power of 2 (return tl.load(x + tl.arange(0, BLOCK)))"),
        "in_library": (17, "(tl.store(x, tl.sum(values, 5)))"),
        "static_assert": (21, "CompileTimeAssertionFailure: tl.static_assert(BLOCK % 16 == 0)"),
    }
    targets = shell.write("errors.py", COMPILE_ERRORS.replace("NAMES", str(list(expected))))
    records = shell.report(1, "check", targets, "--cases", 3, path=path)
    for name, (line, ending) in expected.items():
        details = records[name]["findings"][0]["details"]
        assert details["source"].endswith(f"errors.py:{line}")
        assert details["error"].endswith(ending)


def test_a_dtype_that_the_emulated_gpu_lacks_is_no_finding(shell):
    if shell.device != "emulator":
        pytest.skip("it depends on the GPU")
    targets = shell.write("errors.py", COMPILE_ERRORS.replace("NAMES", "['fp8']"))
    assert "fp8e4nv" in shell(3, "check", targets, "--cases", 3, "--gpu", "a100")


def test_building_triton_s_launcher_is_no_hang(shell, monkeypatch, tmp_path):
    if shell.device != "cuda":
        pytest.skip("the emulator needs no launcher in C")
    compiler = tmp_path / shell.write("cc", '#!/bin/sh\necho >> "$0.runs"; sleep 8; exec gcc "$@"')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    options = ("--cases", 2, "--timeout", 2, "--time", 300)
    record = shell.report(0, "check", f"{TARGETS}::tuned", *options)["tuned"]
    assert record["verdict"] == "pass" and (tmp_path / "cc.runs").exists()


def test_a_kernel_from_a_notebook_cell(shell):
    script = shell.write(
        "notebook.txt",
        f"""
        import linecache
        cell = '''
        import fusecheck, torch, triton, triton.language as tl

        @triton.jit
        def twice(value):
            return value * 2

        @triton.autotune([triton.Config({{}}, num_warps=n) for n in (1, 2)], key=[])
        @triton.jit
        def kernel(x, y, STRIDE: tl.constexpr):
            tl.store(y + tl.program_id(0), twice(tl.load(x + tl.program_id(0) * STRIDE)))

        def double(x):
            y = x.new_empty(x.shape)
            kernel[(len(x),)](x, y, x.stride(0))
            return y

        fusecheck.check(double, lambda x: x + x, (torch.ones(4),),
                        cases=20, layouts="dense", device="{shell.device}")
        '''
        linecache.cache["<cell-1>"] = (len(cell), None, cell.splitlines(True), "<cell-1>")
        exec(compile(cell, "<cell-1>", "exec"))
        """,
    )
    output = shell.python(0, script)
    assert "PASS double" in output and "proposed signature: x[N]" in output
    assert "not isolated" not in output


def test_the_scan_specimen(shell):
    root = HERE.parents[1]
    targets = root / "kernels/specimens/scan.py"
    shell(0, "check", f"{targets}::scan", "--cases", 30)
    record = shell.report(1, "check", f"{targets}::scan/bad-autotune-config", "--first")
    finding = record["scan/bad-autotune-config"]["findings"][0]
    assert finding["kind"] == "gradient" and "STRIDE: 16" in finding["details"]["autotune"]
    (stored,) = root.glob("corpus/scan/*.json")
    shell(1, "replay", stored, "--target", f"{targets}::scan/bad-autotune-config")
    shell(0, "replay", stored, "--target", f"{targets}::scan")

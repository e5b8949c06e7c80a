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

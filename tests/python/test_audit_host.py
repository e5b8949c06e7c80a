"""`fusecheck audit` follows the host as one more thread beside the streams."""

import signal
import subprocess

from conftest import HERE
from fusecheck.base import paths
from fusecheck.toolchain import compilers


def errors(records):
    return [finding["details"] for record in records.values() for finding in record["findings"]]


def test_a_program_s_early_use_of_shared_memory_is_found(shell, audit, emulator):
    library = paths.libraries / "libfusecheck_emulator.so"  # cuBLAS may not be installed
    flags = ["-cudart=none", "-arch=compute_80", "-Xlinker", f"{library},-rpath={library.parent}"]
    subprocess.run([compilers.nvcc(), *flags, HERE / "audited_pinned.cu"], check=True)
    early = {
        "read": "the host reads pinned memory while a cudaMemcpy writes it",
        "slot": "the host reads pinned memory while a cudaMemcpy writes it",
        "managed": "the host reads managed memory while count writes it",
        "reuse": "the host writes pinned memory while a cudaMemcpy reads it",
    }
    for mode, words in early.items():
        audit(0, "./a.out", mode)
        (error,) = errors(audit(1, "./a.out", mode, "early"))
        assert words in error["error"]
    for mode in ("beside", "filled", "copied", "pieces"):
        audit(0, "./a.out", mode, "early")
    audit(128 + signal.SIGSEGV, "./a.out", "crash")
    assert audit(0, "./a.out", "product")["cublasSgemm_v2"]["verdict"] == "watched"


def test_a_test_s_early_use_of_a_pinned_tensor_is_found(shell, audit, emulator):
    source = """
        import pytest, torch

        @pytest.mark.parametrize("waits", [True, False])
        def test_read(waits):
            host = torch.ones(3, device="cuda").to("cpu", non_blocking=True)
            torch.cuda.current_stream().synchronize() if waits else None
            assert host.tolist() == [1, 1, 1]

        @pytest.mark.parametrize("waits", [True, False])
        def test_reuse(waits):
            host = torch.ones(3, pin_memory=True)
            x = host.to("cuda", non_blocking=True)
            torch.cuda.synchronize() if waits else None
            host.zero_()
            assert x.sum() == 3
    """
    shell.write("test_early.py", source)
    for test, words in (("test_read", "the host reads"), ("test_reuse", "the host writes")):
        (error,) = errors(audit(1, "pytest", "-q", "-k", test))
        assert "2 passed" in shell.output
        assert error["test"] == f"test_early.py::{test}[False]"
        assert error["error"].startswith(f"{words} a pinned tensor while aten::copy_")

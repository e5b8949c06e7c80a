"""`fusecheck audit` runs a command unchanged, and finds what the command's own tests miss."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import HERE
from fusecheck.toolchain import compilers

EXAMPLE = HERE.parents[1] / "examples/audit/test_rope.py"


def verdicts(records):
    return {name: record["verdict"] for name, record in records.items()}


def test_the_example_s_bug_is_found_replayed_and_mended(shell, audit):
    shutil.copy(EXAMPLE, ".")
    records = audit(1, "--cases", 100, "--emit", "targets.py", "pytest", "test_rope.py", "-q")
    assert "1 passed" in shell.output
    (finding,) = records["test_rope.Rope"]["findings"]
    assert finding["summary"] == "gradient of x is wrong" and finding["elements"] == 24
    shell(1, "replay", finding["case_file"])
    shell(1, "check", "targets.py", "--cases", 20)

    mended = "grad.clone(memory_format=torch.contiguous_format)"
    Path("test_rope.py").write_text(
        EXAMPLE.read_text().replace("grad.new_ones(grad.shape)", mended)
    )
    shell(0, "replay", finding["case_file"])


def test_each_sort_of_operation_is_recorded_in_any_process(shell, audit):
    shell.write(
        "library.py",
        """
        import torch
        @torch.library.custom_op("own::fill", mutates_args=["out"])
        def fill(x: torch.Tensor, out: torch.Tensor) -> None:
            out.copy_(x)
        @torch.library.custom_op("own::lying", mutates_args=[])
        def lying(x: torch.Tensor) -> torch.Tensor:
            return x.data.add_(1).clone()
        def plain(pair, *, factor):
            return {"sum": pair[0] + factor * pair[1], "note": "text"}
        def holds(x, lock):
            return x + 1
        """,
    )
    shell.write(
        "main.py",
        """
        import subprocess, sys, threading, library, torch
        class Twice(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.mark_dirty(x)
                return x.add_(library.plain([x, x], factor=0)["sum"])
            @staticmethod
            def backward(ctx, grad):
                return 2 * grad
        x = torch.randn(4, 6, device="cuda")
        if sys.argv[1:]:
            library.fill(x, torch.zeros_like(x))
            torch.ops.own.lying(x)
        else:
            Twice.apply(x.clone().requires_grad_().clone())
            for rows in range(1, 5):
                library.plain([x[:rows], x[:rows]], factor=0.5)
            for factor in (1, 2, 3):  # the smallest calls, which could show nothing
                library.plain([0 * x[:1, :6]] * 2, factor=factor)
            library.holds(x, threading.Lock())
            subprocess.run([sys.executable, "main.py", "--cases"], check=True)
        """,
    )
    named = ["--op", "library.plain", "--op=library.holds", "--emit", "targets.py"]
    records = audit(1, "--cases", 60, *named, "python", "main.py")
    assert verdicts(records) == {
        "Twice": "pass",
        "library.holds": "pass",
        "library.plain": "pass",
        "own.fill": "pass",
        "own.lying": "fail",
    }, shell.output
    assert records["own.lying"]["findings"][0]["kind"] == "mutation"
    assert records["own.fill"]["signature"].startswith("x[")
    emitted = shell.report(1, "check", "targets.py", "--cases", 30)
    assert verdicts(emitted) == {"library.plain": "pass", "own.fill": "pass", "own.lying": "fail"}
    assert "where A in {1, 2, 3, 4}, B in {6}" in emitted["library.plain"]["signature"]


def test_large_calls_are_cut_short_and_unknown_dtypes_are_held(shell, audit):
    shell.write(
        "library.py",
        """
        import torch
        def ignores_strides(x, w):
            return x.as_strided(x.shape, (x.shape[1], 1)) * w
        def doubles(x):
            x.mul_(2)
        def centres(x):
            return x - x.mean(0)
        def rotates(x, turns, *, seeds):
            return x * turns.real + seeds.view(torch.int32), turns.conj().clone()
        def widens(x):
            return x.float()
        """,
    )
    shell.write(
        "main.py",
        """
        import library, torch
        x = torch.randn(70_000, 64, device="cuda")
        library.ignores_strides(x, x[0].clone())
        library.doubles(x)
        library.centres(x)
        seeds = torch.ones(64, dtype=torch.int32, device="cuda").view(torch.uint32)
        library.rotates(x[:4], torch.randn(64, dtype=torch.complex64).cuda(), seeds=seeds)
        library.widens(x[:4].to(torch.float8_e4m3fn))
        """,
    )
    names = ["ignores_strides", "doubles", "centres", "rotates", "widens"]
    options = [f"--op=library.{name}" for name in names]
    records = audit(1, "--cases", 60, *options, "--emit", "targets.py", "python", "main.py")
    found = [records[f"library.{name}"]["verdict"] for name in names]
    assert found == ["fail", "pass", "inconclusive", "pass", "pass"], shell.output
    assert records["library.ignores_strides"]["findings"][0]["needs"] == ["x is not contiguous"]
    assert "cannot be cut short" in records["library.centres"]["reason"]
    assert Path("targets.py").read_text().count("is left out") == 4


def only_finding(audit, fault):
    """Of a call whose rows and columns are equal by chance, and that wants one gradient."""
    shutil.copy(HERE / "unreferenced_targets.py", ".")
    code = (
        "import torch; from unreferenced_targets import Scale; x = torch.randn(3, 3).cuda();"
        f"Scale.apply(x.clone().requires_grad_(), x[0], {fault!r})"
    )
    (record,) = audit(1, "--cases", 200, "python", "-c", code).values()
    (finding,) = record["findings"]
    return finding


def test_a_gradient_that_the_command_never_asks_for_is_checked(audit):
    assert only_finding(audit, "wrong_flag")["needs"] == ["x needs no gradient"]


def test_upstream_layouts_come_first(audit):
    finding = only_finding(audit, "demands_strides")
    assert finding["kind"] == "rejected" and finding["found_at"] <= 32


def test_a_launch_s_finding_names_its_line_and_test_and_can_be_waived(shell, audit, emulator):
    Path(".git").mkdir()
    Path("tests").mkdir()
    os.chdir("tests")
    Path("test_rope.py").write_text(
        EXAMPLE.read_text() + "\n\ndef test_short_table():\n"
        '    x = torch.ones(4, 8, device="cuda")\n'
        "    rotated(x, x[:3, :4].clone(), x[:, :4].clone(), x.clone(), 1.0)\n"
    )
    command = ["--cases", 0, "pytest", "-q"]
    records = audit(1, "--sarif", "report.sarif", *command)
    assert verdicts(records) == {"rotate": "fail", "test_rope.Rope": "watched"}
    details = records["rotate"]["findings"][0]["details"]
    assert details["test"] == "test_rope.py::test_short_table"
    assert details["source"].endswith("test_rope.py:15")
    assert "test_short_table" in shell(0, "report", "report.json", "--html", "report.html")
    (result,) = json.loads(Path("report.sarif").read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert place == "tests/test_rope.py"
    audit(0, "--baseline", "known.json", "--update-baseline", "--sarif", "report.sarif", *command)
    run = json.loads(Path("report.sarif").read_text())["runs"][0]
    assert (len(run["results"]), len(run["properties"]["waived"])) == (0, 1)


def build_program(source, runtime="shared"):
    nvcc = compilers.nvcc()
    flags = ["-cudart", runtime, "-lineinfo", "-arch=compute_80", "-Xlinker"]
    flags += [f"-rpath={nvcc.parents[1]}/lib64:{nvcc.parents[1]}/lib"]
    subprocess.run([nvcc, *flags, HERE / source, "-o", "program"], check=True)


def test_a_cuda_program_is_followed_across_its_launches(shell, audit, emulator):
    def only_error(mode):
        (finding,) = [
            f for record in audit(1, "./program", mode).values() for f in record["findings"]
        ]
        return finding["details"]["error"]

    build_program("audited_host.cu")
    for mode in ("plain", "handled", "padding"):
        audit(0, "./program", mode)
    assert "add reads a cudaMalloc allocation, without waiting for fill" in only_error("streams")
    assert "is then copied to the host" in only_error("unwritten")
    assert "a block of (4096, 1, 1)" in only_error("refused")
    assert "launch 2, of fill<128>, with a grid of (1, 1, 1) and blocks of (65," in only_error(
        "overrun"
    )
    assert "it gives 14" in shell.output
    audit(0, "./program", "nodes")
    assert f"it gives {14 + 6 * 7}" in shell.output
    assert "without waiting for add" in only_error("no_edge")
    audit(0, "./program", "repeats")
    assert f"it gives {14 * 41}" in shell.output
    assert "launches of copy that repeated" in shell.output
    assert "launches of add" not in shell.output
    assert "an earlier launch" in audit(3, "./program", "spoiled")["follow"]["reason"]


def test_a_static_runtime_runs_unless_it_is_stripped(shell, audit, emulator):
    build_program("audited_host.cu", "static")
    assert verdicts(audit(0, "./program", "plain")) == {"add": "watched", "fill": "watched"}
    assert "it gives 14" in shell.output
    (finding,) = audit(1, "./program", "overrun")["fill"]["findings"]
    assert finding["kind"] == "bounds"
    subprocess.run(["strip", "program"], check=True)
    assert "linked into ./program" in audit(3, "./program", "plain")["host code"]["reason"]


def test_a_benchmark_s_repeats_run_only_if_their_results_are_used(shell, audit, emulator):
    build_program("audited_host.cu")
    assert audit(0, "./program", "timed_first")["add"]["cases"] == 3001
    assert f"it gives {14 + 3000 * 7}" in shell.output and "left out" not in shell.output
    assert audit(0, "./program", "timed_last")["add"]["cases"] < 20
    assert "launches of add that repeated" in shell.output
    (finding,) = audit(1, "./program", "timed_last_and_freed")["add"]["findings"]
    assert "which has been freed" in finding["details"]["error"]


def test_a_cuda_program_gets_the_checkers(shell, audit, emulator):
    build_program("audited.cu")
    assert audit(0, "./program", 0)["reverse"]["cases"] == 5
    for mode, kind in ((1, "race"), (2, "bounds")):
        (finding,) = audit(1, "sh", "-c", f"./program {mode}")["reverse"]["findings"]
        assert finding["kind"] == kind and "audited.cu:" in finding["details"]["source"]
    assert verdicts(audit(0, "./program", 4)) == {"reverse": "watched", "sum_squares": "watched"}
    assert "WATCHED reverse, sum_squares " in shell.output and "PASS" not in shell.output
    (finding,) = audit(1, "./program", 5)["sum_squares"]["findings"]
    assert finding["kind"] == "race"
    records = audit(3, "--timeout", 0.1, "./program", 3)
    assert verdicts(records) == {"reverse": "watched", "spin": "inconclusive"}
    assert "more than 2000000 warp instructions" in records["spin"]["reason"]
    assert records["spin"]["notes"][0].startswith("program got incomplete results")
    assert audit(0, "./program", 6)["churn"]["cases"] == 3
    assert "launches of churn that repeated" in shell.output
    # Its array has four times the bytes that one budget of 2 million instructions is for.
    assert verdicts(audit(0, "--timeout", 0.1, "./program", 600000)) == {"mark": "watched"}
    records = audit(3, "--timeout", 0.1, "./program", 6000000)
    assert "would take more than 8000000 warp instructions" in records["mark"]["reason"]


def test_a_command_keeps_its_status(shell, audit):
    audit(7, "sh", "-c", "exit 7")
    audit(128 + signal.SIGSEGV, "--", "sh", "-c", "kill -SEGV $$")
    assert "Segmentation fault" in shell.output
    assert "no launch" in audit(3, "true")["true"]["reason"]
    assert "no call" in audit(3, "--op", "a.b", "true")["a.b"]["reason"]
    audit(2, "no-such-program")
    assert "cannot run no-such-program" in shell.output
    audit(2, "--op", "bare", "true")
    audit(2, "--emit", "report.json", "true")
    assert "would overwrite" in shell.output


def test_an_interrupt_keeps_the_findings_and_leaves_no_process(shell, emulator):
    shutil.copy(EXAMPLE, ".")
    shell.write(
        "main.py",
        """
        import os, pathlib, signal, time, test_rope, torch
        x = torch.ones(4, 8, device="cuda")
        test_rope.rotated(x, x[:3, :4].clone(), x[:, :4].clone(), x.clone(), 1.0)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if child := os.fork():
            pathlib.Path("part").write_text(f"{os.getpid()} {child}")
            os.rename("part", "pids")
        time.sleep(600)
        """,
    )
    command = [sys.executable, "-m", "fusecheck", "audit", "--gpu", "a100", "python", "main.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        while not Path("pids").exists() and driver.poll() is None:
            time.sleep(0.1)
        for _ in range(2):  # as the timeout command does
            driver.send_signal(signal.SIGINT)
            time.sleep(0.02)
        assert "FAIL rotate" in driver.communicate()[0]
    assert driver.returncode == -signal.SIGINT
    for pid in Path("pids").read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


def test_a_function_can_still_be_compiled(shell):
    script = shell.write(
        "train.py",
        """
        import torch

        class Twice(torch.autograd.Function):
            forward = backward = staticmethod(lambda context, x: 2 * x)

        bound = Twice.apply

        def with_a_break(x):
            torch._dynamo.graph_break()
            return torch.compiler.disable(Twice.apply, recursive=False)(x)

        x = torch.ones(3, device="cuda", requires_grad=True)
        for function in (Twice.apply, lambda x: bound(x), with_a_break):
            torch.compile(function, backend="aot_eager")(x).sum().backward()
        Twice.apply(x).sum().backward()
        assert x.grad.tolist() == [8, 8, 8]
        """,
    )
    assert "PASS Twice" in shell(0, "audit", "--cases", 20, "python", script)


LONG_LAUNCHES = """
    import os, sys
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
    import torch, triton, triton.language as tl

    @triton.jit
    def count_up(x):
        at = x + tl.program_id(0) * 100 + tl.arange(0, 128)
        tl.store(at, tl.load(at, tl.arange(0, 128) < 100) + 1, tl.arange(0, 128) < 100)

    @triton.jit
    def wraps_round(x):
        at = tl.program_id(0) % (tl.num_programs(0) - 1) * 128 + tl.arange(0, 128)
        tl.store(x + at, tl.load(x + at) * 2 + tl.program_id(0))

    @triton.jit
    def writes_its_table_late(x, table):
        at = x + tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(at, tl.load(at) + tl.load(table))
        tl.store(table, 5.0, tl.program_id(0) == 15000)

    @triton.jit
    def overruns(x):
        at = x + tl.program_id(0) * 128 + tl.arange(0, 128) + 1
        tl.store(at, tl.load(at) + 1)

    x = torch.zeros(20000 * 128, device="cuda")
    for kernel in (count_up, wraps_round, overruns):
        kernel[(20000,)](x)
        print("sum", x.double().sum().item())
    writes_its_table_late[(20000,)](x, torch.ones(1, device="cuda"))
    """


def test_a_launch_on_several_cores_gives_the_results_and_findings_of_one(shell, audit, emulator):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two cores")
    shell.write("main.py", LONG_LAUNCHES)
    seen = []
    for cores in (1, 2):
        records = audit(1, "--cases", 0, "python", "main.py", cores)
        found = {
            name: [(finding["kind"], finding["details"]) for finding in record["findings"]]
            for name, record in records.items()
        }
        seen.append((found, [line for line in shell.output.splitlines() if line[:4] == "sum "]))
    found, sums = seen[0]
    assert seen[1] == seen[0] and sums[0] == "sum 2000000.0"
    kinds = {name: [kind for kind, _ in findings] for name, findings in found.items()}
    assert kinds == {
        "count_up": [],
        "wraps_round": ["race"],
        "overruns": ["bounds"],
        "writes_its_table_late": ["race"],
    }


def test_a_case_of_an_earlier_release_s_audit_opens_and_says_what_to_run(shell):
    shutil.copytree(HERE / "stored/audit", ".", dirs_exist_ok=True)
    case = "corpus/cubes_Cube/gradient-e79c6021.json"
    assert "x[N] where N in {1, 2, 4}" in shell(0, "show", case)
    assert "run fusecheck audit again on the command that calls cubes.Cube" in shell(
        2, "replay", case
    )


def test_a_stored_case_replays_with_its_own_values(shell):
    shutil.copytree(HERE / "stored/audit_3", ".", dirs_exist_ok=True)
    [record] = shell.report(1, "replay", "corpus").values()
    assert record["findings"][0]["summary"] == "gradient of x is wrong"


def test_a_race_is_not_passed_over(shell, audit, emulator):
    shell.write(
        "main.py",
        """
        import torch, triton, triton.language as tl

        @triton.jit
        def scatter(values, index, out, total):
            i = tl.arange(0, 32)
            v = tl.load(values + i)
            tl.store(total, tl.sum(v))
            tl.store(out + tl.load(index + i), v)

        index, values = torch.arange(32).cuda() // 2, 1 + torch.arange(32.0).cuda() / 64
        for factor in (0, 0, 0, 0, 0, 1):
            out, total = values[:16].clone(), values[:1].clone()
            scatter[(1,)](values * factor, index, out, total, num_warps=1)
        """,
    )
    assert audit(1, "python", "main.py")["scatter"]["findings"][0]["kind"] == "race"

"""An audited command behaves as it does alone, and its cases serve a pull request."""

import json
import os
import shutil
from pathlib import Path

import pytest
from conftest import HERE

WRONG = 'function("Wrong", lambda ctx, x, _: scale(x), lambda ctx, grad: scale(grad, 3.0))'


@pytest.fixture(autouse=True)
def beside_the_operations(shell):
    shutil.copy(HERE / "audited_ops.py", ".")


def test_it_writes_the_same_with_and_without_cases(shell, audit):
    shell.write(
        "train.py",
        """
        import logging, os, random, sys, threading
        from audited_ops import *
        logging.basicConfig(filename=sys.argv[1], filemode="w", level="INFO", format="%(message)s")
        random.seed(1), torch.manual_seed(1)
        def forward(ctx, x, _):
            logging.info("forward")
            return scale(x)
        double, w = function("Double", forward), leaf(4, 8)
        for step in range(3):
            (loss := double(w * torch.rand(4, 8).cuda(), None).square().sum()).backward()
            logging.info("%r %r", loss.item(), random.random())
        (thread := threading.Thread(target=lambda: double(w, None).sum().backward())).start()
        thread.join()
        logging.info("%r", w.grad.tolist())
        try:
            logging.info("it has a child: %s", os.waitpid(-1, os.WNOHANG))
        except ChildProcessError:
            pass
        """,
    )
    assert audit(0, "--cases", 30, "python", "train.py", "varied.log")["Double"]["cases"] == 30
    audit(0 if shell.device == "emulator" else 3, "--cases", 0, "python", "train.py", "watched.log")
    assert Path("varied.log").read_text() == Path("watched.log").read_text()
    assert Path("varied.log").read_text().count("forward") == 4


def test_a_call_is_varied_in_the_state_that_it_was_made_in(shell, audit):
    shell.write(
        "main.py",
        """
        from audited_ops import *
        FUSED = True
        function("Op", lambda ctx, x, _: ignores_strides(x) if FUSED else 2 * x)(leaf(4, 8), None)
        FUSED = False
        """,
    )
    on_gpu = shell.device == "cuda"  # where a script's calls wait for its end
    record = audit(3 if on_gpu else 1, "--cases", 60, "python", "main.py")["Op"]
    assert "launches other kernels" in record["reason"] if on_gpu else record["verdict"] == "fail"


def test_a_crash_or_a_hang_in_a_variation_costs_nothing_else(shell, audit):
    shell.write(
        "test_it.py",
        f"""
        import os, time
        from audited_ops import *
        def aborts(ctx, x, _):
            return os.abort() if x.shape[0] == 1 else scale(x)
        def hangs(ctx, x, _):
            return time.sleep(600) if x.shape[0] == 1 else scale(x)
        def crashes(ctx, grad):
            return scale(grad) if grad.is_contiguous() else os.abort()
        def test_it():
            function("Aborts", aborts)(leaf(5), None)
            function("Hangs", hangs)(leaf(5), None)
            function("Crashes", lambda ctx, x, _: 2 * x, crashes)(leaf(5), None)
            {WRONG}(leaf(5), None)
        """,
    )
    records = audit(1, "--cases", 30, "--first", "--timeout", 6, "pytest", "-q")
    found = {name: [f["kind"] for f in record["findings"]] for name, record in records.items()}
    assert found == {"Aborts": [], "Hangs": [], "Crashes": ["crash"], "Wrong": ["gradient"]}
    assert "1 passed" in shell.output
    assert records["Wrong"]["findings"][0]["details"]["test"] == "test_it.py::test_it"


def test_a_case_replays_in_another_checkout_and_holds_no_code(shell, audit, tmp_path):
    os.makedirs("first/tests")
    shutil.move("audited_ops.py", "first/tests")
    source = f"""
        from audited_ops import *
        import pytest
        SETTINGS = {{"token": "made-up-secret"}}
        wrong = {WRONG}
        @pytest.mark.parametrize("rows", [9, 3])
        def test_it(rows):
            open(f"ran_{{rows}}", "w")
            wrong(leaf(rows, 8), SETTINGS)
    """
    os.chdir("first")
    shell.write("tests/test_it.py", source)
    audit(1, "--cases", 30, "pytest", Path("tests").absolute())
    stored = b"".join(file.read_bytes() for file in Path("corpus").glob("Wrong/*"))
    assert not any(text in stored for text in (b"made-up", b"lambda", bytes(tmp_path)))
    shutil.copytree("tests", "../second/tests", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree("corpus/Wrong", "../second/corpus/Wrong")
    shell.write("tests/test_it.py", source.replace("3.0", "2.00"))
    shell(0, "replay", "corpus")
    os.chdir("../second/tests")
    assert "tests/test_it.py::test_it[3]" in shell(1, "replay", "../corpus")
    assert [file.name for file in Path("..").glob("ran_*")] == ["ran_3"]
    shell.write("test_it.py", source.replace("test_it(", "test_other("))
    assert "was not reached" in shell(2, "replay", "../corpus")


def test_a_named_function_s_case_replays_and_becomes_a_script(shell, audit):
    shell.write("inner.py", "def rows(x):\n    return x.as_strided(x.shape, (x.shape[1], 1)) + 0")
    shell.write("outer.py", "from inner import rows")
    shell.write("main.py", "import outer, torch; outer.rows(torch.randn(3, 4).cuda())")
    record = audit(1, "--op", "outer.rows", "--first", "python", "main.py")["outer.rows"]
    file = record["findings"][0]["case_file"]
    shell(1, "replay", file)
    shell(0, "show", "--python", file)
    assert "import fusecheck" not in shell.stdout and "from inner import rows" in shell.stdout


def test_no_case_holds_or_runs_a_command_that_is_code(shell, audit):
    audit(1, "--cases", 30, "python", "-c", f"from audited_ops import *; {WRONG}(leaf(3), 0)")
    [file] = Path("corpus/Wrong").glob("*.json")
    assert "lambda" not in file.read_text() and "fusecheck audit" in shell(2, "replay", file)
    case = json.loads(file.read_text())
    case["audit"]["command"] = ["-c", "open('mark', 'w')"]
    file.write_text(json.dumps(case))
    assert "a script or -m MODULE" in shell(2, "replay", file) and not Path("mark").exists()


def test_shards_share_the_operations_and_passes_are_reused(shell, audit):
    for name in "abcd":
        shell.write(f"{name}.py", "from audited_ops import scale\ndef op(x): return scale(x)\n")
    shell.write(
        "main.py", "import a, b, c, d, torch\n[m.op(torch.ones(3).cuda()) for m in (a, b, c, d)]"
    )
    command = ["--cases", 20, "python", "main.py"]
    shards = [audit(0, "--shard", f"{i}/2", *command) for i in (1, 2)]
    assert sorted(name for shard in shards for name in shard) == ["a.op", "b.op", "c.op", "d.op"]

    def reused(*options):
        records = audit(0, "--reuse", *options, *command)
        assert shell.output.count("  reused ") == len(
            names := [
                name for name, one in records.items() if "not varied again" in one["notes"][0]
            ]
        )
        return names

    Path("b.py").write_text(Path("b.py").read_text().replace("scale(x)", "scale(x, 4.0)"))
    assert reused() == ["a.op", "c.op", "d.op"]
    with Path("audited_ops.py").open("a") as imported:
        imported.write("# changed")
    assert reused() == [] and reused("--seed", 1) == []
    for shard in ("0/2", "3/2", "1", "a/b"):
        audit(2, "--shard", shard, *command)


def test_a_finding_needs_no_file(shell, audit, emulator):
    shell.write(
        "main.py",
        """
        import resource
        from audited_ops import *
        x = scale(torch.ones(8, device="cuda"))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
        scale_dense[(1,)](x, x.clone(), 9, 2.0)
        """,
    )
    assert audit(1, "--cases", 0, "python", "main.py")["scale_dense"]["verdict"] == "fail"


def test_variations_share_no_lock_with_the_command_and_keep_its_database(shell, audit, emulator):
    shell.write(
        "main.py",
        """
        import multiprocessing, os, sqlite3, tempfile
        from audited_ops import *
        lock = multiprocessing.Lock()
        settings = sqlite3.connect("settings.db", isolation_level=None)
        settings.execute("create table factors as select 2.0")
        (scratch := tempfile.TemporaryFile(buffering=0)).write(b"1")

        def forward(ctx, x, _):
            settings.execute("pragma shrink_memory")
            (factor,) = settings.execute("select * from factors").fetchone()
            with lock:
                if x.storage_offset() > 0:
                    os.abort()
                return scale(x, factor * int(os.pread(scratch.fileno(), 1, 0)))

        function("Locks", forward)(leaf(4, 8), None)
        """,
    )
    (finding,) = audit(1, "--cases", 60, "python", "main.py")["Locks"]["findings"]
    assert finding["kind"] == "crash"


def test_a_fault_that_operations_share_is_shown_in_full_once(shell, audit, emulator):
    source = """
        from audited_ops import *
        backward = lambda ctx, grad: 2 * grad.view(-1).view_as(grad)
        for name in "AB":
            function(name, lambda ctx, x, _: scale(x), backward)(leaf(4, 8), None)
    """
    shell.write("main.py", source)
    records = audit(1, "--cases", 30, "python", "main.py")
    assert records["A"]["findings"] and len(records["A"]["findings"]) == len(
        records["B"]["findings"]
    )
    assert "at the same line as in A" in shell.output

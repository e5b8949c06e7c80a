"""What PyTorch offers on the host's side of a GPU, and order between the host and the streams."""

import shutil

from conftest import HERE


def test_the_host_sees_what_it_would_beside_a_gpu(shell, audit):
    for name in ("host_claims.py", "audited_ops.py"):
        shutil.copy(HERE / name, ".")
    audit(0 if shell.device == "emulator" else 3, "--cases", 0, "pytest", "-q", "host_claims.py")
    assert "15 passed" in shell.output


def test_what_the_host_does_too_early_is_found(shell, emulator):
    source = """
        import functools, fusecheck, torch

        def freed(waits, x):
            main, side = torch.cuda.current_stream(), torch.cuda.Stream()
            y = torch.empty_like(x)
            side.wait_stream(main)
            with torch.cuda.stream(side):
                made = x + 1
            main.wait_stream(side)
            y.copy_(made)
            made.record_stream(main) if waits else None
            del made
            with torch.cuda.stream(side):
                x * 0
            main.wait_stream(side)
            return y

        def freed_after_a_wait(waits, x):
            side = torch.cuda.Stream()
            made, y = x + 1, torch.empty_like(x)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                y.copy_(made)
            del made
            zeros = None if waits else x * 0
            torch.cuda.current_stream().wait_stream(side)
            return y + (x * 0 if waits else zeros)

        def read(waits, x):
            host = x.to("cpu", non_blocking=True)
            torch.cuda.current_stream().record_event().synchronize() if waits else None
            return (host + 1).cuda()

        def written(waits, x):
            host = torch.ones(1, pin_memory=True)
            one = host.to("cuda", non_blocking=True)
            torch.cuda.synchronize() if waits else None
            host.zero_()
            return x + one

        targets = [
            fusecheck.Target(
                f.__name__ + "/early" * (not waits), functools.partial(f, waits), lambda x: x + 1,
                "x[N] in 1.0..2.0 where N <= 64", backward=False, dtypes="float32", layouts="dense",
            )
            for f in (freed, freed_after_a_wait, read, written) for waits in (True, False)
        ]
    """
    records = shell.report(1, "check", shell.write("early.py", source), "--cases", 30)
    words = {"freed": "record_stream", "freed_after_a_wait": "record_stream"}
    words |= {"read": "it reads a pinned tensor", "written": "the host writes a pinned tensor"}
    for name, said in words.items():
        assert records[name]["verdict"] == "pass", shell.output
        (finding,) = records[f"{name}/early"]["findings"]
        assert said in finding["details"]["error"]

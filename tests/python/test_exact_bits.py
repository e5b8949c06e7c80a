"""The promises `deterministic` and `batch_invariant`, which rounding alone can break."""

import fusecheck
import pytest
import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["width", "part"])
def add_parts(x, y, width, part, AT_ONCE: tl.constexpr):
    row = tl.program_id(0)
    if AT_ONCE:
        at = tl.program_id(1) * part + tl.arange(0, 64)
        inside = (at < width) & (tl.arange(0, 64) < part)
        tl.atomic_add(y + row, tl.sum(tl.load(x + row * width + at, inside, other=0.0)))
    else:
        total = 0.0
        for start in range(0, width, part):
            at = start + tl.arange(0, 64)
            inside = (at < width) & (tl.arange(0, 64) < part)
            total += tl.sum(tl.load(x + row * width + at, inside, other=0.0))
        tl.store(y + row, total)


def row_sums(x, part, at_once):
    y = torch.zeros(len(x), device=x.device)
    grid = len(x), triton.cdiv(x.shape[1], part) if at_once else 1
    add_parts[grid](x.contiguous(), y, x.shape[1], part, at_once)
    return y


KERNELS = {
    "in_order": lambda x: row_sums(x, 8, False),
    "by_atomics": lambda x: row_sums(x, 8, True),
    "split_by_the_batch": lambda x: row_sums(x, 8 if len(x) < 5 else 64, False),
}


def check(device, name, signature="x[B, D] where B <= 40, D <= 3000", **promises):
    options = dict(dtypes="float32", layouts="dense", backward=False, skip="unvalidated")
    return fusecheck.check(
        KERNELS[name],
        lambda x: x.sum(1),
        signature,
        device=device,
        cases=200,
        **options,
        **promises,
    )


def test_nothing_is_promised_by_default(device):
    assert check(device, "by_atomics")["verdict"] == "pass"


def test_a_kernel_that_keeps_both_promises(device):
    assert check(device, "in_order", deterministic=True, batch_invariant=True)["verdict"] == "pass"


@pytest.mark.parametrize(
    "name, promise, summary",
    [
        ("by_atomics", "deterministic", "output 0 differs from call to call"),
        (
            "split_by_the_batch",
            "batch_invariant",
            "output 0 of a row depends on the rest of the batch",
        ),
    ],
)
def test_a_broken_promise(device, shell, name, promise, summary):
    with pytest.raises(fusecheck.Failure) as failure:
        check(device, name, **{promise: True})
    [finding] = failure.value.record["findings"]
    assert (finding["kind"], finding["summary"]) == ("nondeterministic", summary)
    assert any("bit for bit" in need for need in finding["needs"])


def test_a_batch_must_be_a_size(device):
    with pytest.raises(fusecheck.UsageError, match="batch_invariant needs a first tensor"):
        check(device, "in_order", "x[4, D]", batch_invariant=True)


def test_an_audit_takes_them_as_options(shell):
    script = shell.write(
        "train.py",
        """
        import test_exact_bits, torch
        # Terms of very different sizes, whose sum depends on their order.
        places = torch.arange(12000.0, device="cuda").view(6, 2000)
        test_exact_bits.row_sums(places.sin() * 10 ** (3 * (places // 8).cos()), 8, True)
        """,
    )
    options = "--op", "test_exact_bits.row_sums", "--cases", 40
    here = [__file__.rpartition("/")[0]]
    shell(0, "audit", *options, "python", script, path=here)
    output = shell(1, "audit", "--deterministic", *options, "python", script, path=here)
    assert "differs from call to call" in output

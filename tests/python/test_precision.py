"""A small steady error is a finding, and another way of rounding is none."""

import fusecheck
import pytest
import torch
from arithmetic import gated, projected, scaled, widened
from conftest import HERE
from precision_targets import targets

FILE = HERE / "precision_targets.py"


def records_of(shell, status, wrong, *options):
    names = [target.name for target in targets if ("/" in target.name) == wrong]
    records = shell.report(status, "check", *(f"{FILE}::{name}" for name in names), *options)
    assert list(records) == names
    return records


def test_steady_errors_are_found(shell):
    for name, record in records_of(shell, 1, True, "--first", "--cases", 300).items():
        kind = "gradient" if name.endswith("/gradient") else "output"
        assert [finding["kind"] for finding in record["findings"]] == [kind], shell.output


def test_a_steady_error_names_the_size_without_which_the_result_is_zero(shell):
    name = "standardised/float16"
    shell.report(1, "check", f"{FILE}::{name}", "--first")
    assert "needs     D ≥ 2\n" in shell.output


def test_other_ways_of_rounding_pass(shell):
    for name, record in records_of(shell, 0, False, "--cases", 150).items():
        near = record["too_loose"].get("the error is within three times its bound", 0)
        assert near < 0.02 * record["cases"], name


def test_an_overflow_that_a_loss_scaler_cures_is_a_warning(shell):
    record = shell.report(0, "check", f"{FILE}::late_gain", "--cases", 3000)["late_gain"]
    assert "gradient of x overflows float16 on the way" in [
        w["summary"] for w in record["warnings"]
    ]


def test_a_step_that_underflows_float16_is_only_a_warning():
    def check(kernel):
        signature = "a[N, D] in -20.0..-14.0, b[N, D] in 200.0..400.0"
        return fusecheck.check(
            kernel, widened(gated), signature, dtypes=["float16"], backward=False, cases=60
        )

    assert [warning["kind"] for warning in check(gated)["warnings"]][:1] == ["output"]
    with pytest.raises(fusecheck.Failure):
        check(lambda a, b: 0 * gated(a, b))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_error_that_a_pass_says_it_sees_is_found(dtype):
    def check(kernel):
        return fusecheck.check(
            kernel, widened(gated), "a[N, D], b[N, D]", dtypes=[dtype], backward=False, cases=60
        )

    sees = check(widened(gated))["account"]["sees"][dtype]
    assert sees < {"float32": 2e-5, "bfloat16": 0.02}[dtype]
    with pytest.raises(fusecheck.Failure) as failure:
        check(scaled(gated, output=1 + sees))
    assert [finding["kind"] for finding in failure.value.findings] == ["output"]


def in_short_sums(x, weight):
    """As Hopper's fp8 cores: 32 products and the sum are cut to 13 bits below the largest."""
    total = x.new_zeros(len(x), len(weight), 1, dtype=torch.float64)
    for left, right in zip(x.double().split(32, 1), weight.double().split(32, 1), strict=True):
        terms = torch.cat([total, left[:, None] * right], -1)
        step = 2.0 ** (terms.abs().amax(-1, keepdim=True).frexp().exponent.double() - 14)
        total = ((terms / step).trunc() * step).sum(-1, keepdim=True)
    return total[..., 0].float()


def test_short_sums_pass_only_where_they_are_allowed():
    def check(kernel, precision):
        fusecheck.check(
            kernel,
            lambda x, weight: projected(x.float(), weight.float()),
            "x[N, K]: float8_e4m3fn, weight[M, K]: float8_e4m3fn where N <= 32, M <= 32, K <= 4096",
            dtypes=["float32"],
            backward=False,
            precision=precision,
            cases=150,
        )

    check(in_short_sums, "float8")
    with pytest.raises(fusecheck.Failure):
        check(in_short_sums, "float32")
    with pytest.raises(fusecheck.Failure):
        check(lambda x, weight: 1.01 * in_short_sums(x, weight), "float8")

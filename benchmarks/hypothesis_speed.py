#!/usr/bin/env python3
"""A campaign beside a Hypothesis and PyTorch loop, on the built-in rms_norm. It needs a GPU.

Both keep to tensors of at most 4,096 elements, and the loop draws its shapes and dtypes from the
cases that the campaign has kept.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import builtin_operators
import torch
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from measure import BUILD, fusecheck, header, row


def reference(x: Any, weight: Any, residual: Any, eps: float) -> list[Any]:
    h = x if residual is None else x + residual
    y = (
        h.float() * torch.rsqrt(h.float().square().mean(-1, keepdim=True) + eps) * weight.float()
    ).to(x.dtype)
    return [y] if residual is None else [y, h]


def loop(shapes: list[tuple[list[int], str]], examples: int) -> float:
    """Cases a second."""
    operators = builtin_operators.load()
    judged = 0

    def test(data: Any) -> None:
        nonlocal judged
        shape, name = data.draw(st.sampled_from(shapes))
        torch.manual_seed(data.draw(st.integers(0, 2**31)))

        def tensor(sizes: list[int]) -> Any:
            step = data.draw(st.sampled_from([1, 2]))
            whole = torch.randn(
                *sizes[:-1], sizes[-1] * step, device="cuda", dtype=getattr(torch, name)
            )
            return whole[..., ::step].requires_grad_()

        tensors = [
            tensor(shape),
            tensor(shape[-1:]),
            tensor(shape) if data.draw(st.booleans()) else None,
        ]
        eps = data.draw(st.sampled_from([1e-6, 1e-5]))
        sides = [
            operators.call("rms_norm", False, tensors, json.dumps([eps])),
            reference(tensors[0], tensors[1], tensors[2], eps),
        ]
        upstream = [torch.randn_like(output) for output in sides[0]]
        leaves = [leaf for leaf in tensors if leaf is not None]
        got, expected = ([*side, *torch.autograd.grad(side, leaves, upstream)] for side in sides)
        torch.testing.assert_close(got, expected, rtol=0.1, atol=4.0)
        judged += 1

    def run(count: int) -> None:
        options = {
            "deadline": None,
            "database": None,
            "phases": [Phase.generate],
            "suppress_health_check": list(HealthCheck),
        }
        settings(max_examples=count, **options)(given(st.data())(lambda data: test(data)))()

    run(50)  # loads PyTorch's kernels
    judged, start = 0, time.monotonic()
    run(examples)
    return judged / (time.monotonic() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=float, default=10)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    rates = {}
    with tempfile.TemporaryDirectory() as corpus:
        for jobs in (options.jobs, 1):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-jobs:])
            record = fusecheck(
                "cuda",
                "fuzz",
                f"{BUILD}/benchmarks/libsmall_rms_norm.so::small_rms_norm",
                "--time",
                options.time,
                "--jobs",
                jobs,
                corpus=f"{corpus}/{jobs}",
            )[0]
            assert record["verdict"] == "pass"
            rates[jobs] = record["cases"] / record["seconds"]
        cases = [
            json.loads(path.read_text())["case"]
            for path in Path(corpus).glob("*/small_rms_norm/coverage/*.json")
        ]
    shapes = [(case["arguments"][0]["shape"], case["dtype"]) for case in cases]
    baseline = loop(shapes, 1500)
    header("Loop", "Cores", "Judged cases a second", "Ratio")
    row("Hypothesis and PyTorch", 1, round(baseline), 1)
    for jobs, rate in sorted(rates.items()):
        row("`fusecheck fuzz`", jobs, round(rate), f"{rate / baseline:.1f}")


if __name__ == "__main__":
    main()

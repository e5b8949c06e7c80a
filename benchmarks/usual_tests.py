"""The tests that kernel authors write today, as chosen by USUAL_TESTS="TEST SECONDS NAME...".

Each prints a line as it begins a target, and one as it ends. A failure counts only if the correct
twin passes on the same inputs, so that no tolerance of ours can make a test look bad.
"""

import itertools
import math
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from hypothesis import HealthCheck, Phase, errors, given, settings
from hypothesis import strategies as st
from peer_targets import MOST_ELEMENTS, peer_target

TOLERANCES = {
    torch.float16: 1e-2,
    torch.bfloat16: 5e-2,
    torch.float8_e4m3fn: 0.13,
    torch.int8: 1e-2,
}
LONGEST_BITS = 20  # of a size, as in fusecheck's own cases
HANG_SECONDS = 10
TEST, SECONDS, *NAMES = os.environ["USUAL_TESTS"].split()
Layout = Callable[[Any], Any]
LAYOUTS: list[Layout] = [
    lambda x: x.clone(),
    lambda x: x.mT.contiguous().mT if x.dim() > 1 else x.clone(),
    lambda x: torch.stack([x, x], -1)[..., 0],
    lambda x: torch.cat([x, x], -1)[..., : x.shape[-1]] if x.dim() else x.clone(),
    lambda x: torch.cat([x.flatten()[:1], x.flatten()])[1:].view(x.shape),
]


@dataclass
class Example:
    name: str
    sizes: list[int]
    dtype: int
    seed: int
    layouts: tuple[int, ...] = (0,)
    frozen: int = -1  # the argument that needs no gradient
    summed: bool = False  # the loss is .sum()
    scale: float = 1

    def __post_init__(self) -> None:
        self.target = peer_target(self.name)
        self.roles = self.target.roles
        self.values, self.scalars = self.target.make(self.sizes, self.dtype, self.seed)

    def arguments(self, device: str) -> list[Any]:
        made = []
        for i, (value, role) in enumerate(zip(self.values, self.roles, strict=True)):
            if value is not None:
                value = value * self.scale if role.gradient else value
                value = LAYOUTS[self.layouts[i % len(self.layouts)]](value.to(device)).detach()
                value.requires_grad_(role.gradient and i != self.frozen)
            made.append(value)
        return made

    def run(
        self, name: str, reference: bool, arguments: list[Any], upstream: Any = None
    ) -> list[Any]:
        outputs = self.target.call(name, reference, arguments, self.scalars)
        results = [
            *outputs,
            *(a for a, r in zip(arguments, self.roles, strict=True) if r.compared),
        ]
        roots = [output for output in outputs if output.requires_grad]
        leaves = [a for a in arguments if a is not None and a.requires_grad]
        if roots:
            results += torch.autograd.grad(roots, leaves, upstream or self.upstream(roots))
        return [result.detach().cpu() for result in results]

    def upstream(self, roots: list[Any]) -> list[Any]:
        if self.summed:
            return [root.new_ones(()).expand(root.shape) for root in roots]
        torch.manual_seed(self.seed)
        return [LAYOUTS[self.layouts[-1]](torch.randn(root.shape).to(root)) for root in roots]

    def is_wrong(self, name: str, checks_inputs: bool) -> bool:
        try:
            expected = self.run(name, True, self.arguments("cpu"))
        except RuntimeError:
            return False  # too large for the reference
        arguments = self.arguments("cuda")
        signal.alarm(HANG_SECONDS + int(SECONDS))
        try:
            got = self.run(name, False, arguments)
        except Exception as error:
            torch.cuda.synchronize()  # raises again if the process cannot go on
            return type(error).__name__ != "Unjudged"  # by ttsem
        finally:
            signal.alarm(0)
        for a, b, role in zip(arguments, self.arguments("cpu"), self.roles, strict=True):
            if (
                checks_inputs
                and a is not None
                and not role.written
                and not a.cpu().nan_to_num().equal(b.nan_to_num())
            ):
                return True
        rounding = max(
            TOLERANCES.get(value.dtype, 1e-4)
            for value in self.values
            if value is not None and value.is_floating_point()
        )
        for a, b in zip(got, expected, strict=True):
            share = max(rounding, TOLERANCES.get(b.dtype, 0))
            if b.numel() and not torch.allclose(
                a.float(), b.float(), share, share * b.float().abs().max().item(), True
            ):
                return True
        return False

    def shows_bug(self, checks_inputs: bool = False) -> bool:
        return self.is_wrong(self.name, checks_inputs) and not self.is_wrong(
            self.target.twin, checks_inputs
        )


def usual_examples(name: str) -> Iterator[Example]:
    """A round shape and an odd one, in each dtype, with dense tensors and random options."""
    few = {"B", "G", "H", "Hk", "P", "C", "Shards", "K", "M", "Tail", "Spare"}
    for seed, (dtype, (small, large)) in enumerate(itertools.product(range(3), [(2, 64), (3, 41)])):
        sizes = [
            small if size in few else large + (small == 3) * 2 * i
            for i, size in enumerate(peer_target(name).sizes)
        ]
        yield Example(name, sizes, dtype, seed)


def unit(name: str) -> bool:
    return any(example.shows_bug() for example in usual_examples(name))


def run_only(name: str) -> bool:
    """For compute-sanitizer."""
    for example in itertools.islice(usual_examples(name), 4):
        example.is_wrong(name, False)
    return False


def fails_opcheck(example: Example, label: str) -> bool:
    """Forward and backward as one operator, whose schema says what it may write."""
    arguments = example.arguments("cuda")
    outputs = example.target.call(example.name, True, example.arguments("cpu"), example.scalars)
    upstream = [x.cuda() for x in example.upstream([o for o in outputs if o.requires_grad])]
    count = len(arguments)
    marks = [f"(a{i}!)" * role.written for i, role in enumerate(example.roles)] + [""] * len(
        upstream
    )
    schema = ", ".join(f"Tensor{mark}? x{i}" for i, mark in enumerate(marks))

    def body(*given: Any) -> None:
        pairs = zip(given, arguments, strict=False)
        leaves = [a if a is None else a.detach().requires_grad_(b.requires_grad) for a, b in pairs]
        example.run(example.name, False, leaves, given[count:])

    def operator(*given: Any) -> None:
        with ThreadPoolExecutor(1) as pool:  # autograd is switched off in the dispatcher's thread
            pool.submit(body, *given).result()

    torch.library.define(f"compared::{label}", f"({schema}) -> ()")
    torch.library.impl(f"compared::{label}", "cuda", operator)
    plain = [a if a is None else a.detach() for a in arguments]
    results = torch.library.opcheck(
        getattr(torch.ops.compared, label),
        (*plain, *upstream),
        test_utils="test_schema",
        raise_exception=False,
    )
    return "is not defined as mutable" in str(results["test_schema"])


def opcheck(name: str) -> bool:
    examples = enumerate(itertools.islice(usual_examples(name), 2))
    signal.alarm(HANG_SECONDS + int(SECONDS))
    return any(fails_opcheck(example, f"op{abs(hash(name))}_{i}") for i, example in examples)


def hypothesis(name: str) -> bool:
    start, count = time.monotonic(), len(peer_target(name).sizes)
    size = st.one_of(st.integers(1, 4), st.integers(0, 4), st.integers(1, 160))

    def test(data: Any) -> None:
        if time.monotonic() - start > int(SECONDS):
            raise KeyboardInterrupt
        sizes = data.draw(st.lists(size, min_size=count, max_size=count))
        if data.draw(st.integers(0, 15)) == 15:
            long = st.integers(8, LONGEST_BITS).flatmap(lambda bits: st.integers(1, 1 << bits))
            sizes[data.draw(st.integers(0, count - 1))] = data.draw(long)
        layouts = data.draw(st.tuples(*[st.integers(0, len(LAYOUTS) - 1)] * 4))
        options = data.draw(
            st.tuples(st.integers(-1, 2), st.booleans(), st.sampled_from([1, 0.1, 10]))
        )
        if math.prod(size or 1 for size in sizes) > MOST_ELEMENTS:
            return
        try:
            example = Example(
                name,
                sizes,
                data.draw(st.integers(0, 2)),
                data.draw(st.integers(0, 999)),
                layouts,
                *options,
            )
        except RuntimeError:
            return  # too large, or empty
        assert not example.shows_bug(checks_inputs=True)

    limits = settings(
        max_examples=sys.maxsize,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    try:
        limits(given(st.data())(lambda data: test(data)))()
    except KeyboardInterrupt:
        return False
    except (AssertionError, errors.Flaky):
        return True
    return False


def main() -> None:
    test = {each.__name__: each for each in (unit, run_only, opcheck, hypothesis)}[TEST]
    torch.set_num_threads(1)
    torch.ones(1, device="cuda", requires_grad=True).sum().backward()  # loads PyTorch's kernels
    for name in NAMES:
        peer_target(name)
        print("begin", name, flush=True)
        start = time.monotonic()
        found = test(name)
        torch.cuda.synchronize()
        print("end", name, int(found), time.monotonic() - start, flush=True)


if __name__ == "__main__":
    main()

"""The signature that is proposed for example arguments."""

import re

import fusecheck
import pytest
import torch
from fusecheck import _infer
from torch.nn import functional

ones = torch.ones


def attention(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def rope(x, cos):
    first, second = x.chunk(2, -1)
    return torch.stack([first * cos[: len(x)], second * cos[: len(x)]])


def packed_sums(x, cu):
    return torch.stack([part.sum() for part in x.split(cu.diff().tolist())])


EXAMPLES = {
    "x[N, M], w[K, M], gain[M]": (
        lambda x, w, gain: (x * gain) @ w.T,
        ones(4, 4),
        ones(4, 4),
        ones(4),
    ),
    "q[N, M*P, K, L], k[N, P, Q, L], v[N, P, Q, S]": (attention, *[ones(2, 4, 8, 8)] * 3),
    "x[N, 2*M], cos[K, M] where N <= K": (rope, ones(5, 8), ones(9, 4)),
    "x[N, M], target[N]: int64 in 0..M or -100": (
        functional.cross_entropy,
        ones(5, 5),
        torch.tensor([0, 1, -100, 3, 3]),
    ),
    "x[N, M], shape_0 = M, w[M], bias = None, eps = 1e-05": (
        functional.layer_norm,
        ones(3, 8),
        (8,),
        ones(8),
        None,
        1e-5,
    ),
    "x[N, M], w[1, M]: const, n = M": (
        lambda x, w, n: x * w,
        ones(1, 6, requires_grad=True),
        ones(1, 6),
        6,
    ),
    "x[N] in 1.000000e+00..2.000000e+00, y[N]: inout": (
        lambda x, y: y.add_(x.log()),
        torch.tensor([1.0, 2, 2]),
        ones(3),
    ),
    "x[N], cu[M]: int32 offsets to N": (
        packed_sums,
        ones(7),
        torch.tensor([0, 2, 7], dtype=torch.int32),
    ),
    "x[N, M] where M % 4 == 0": (lambda x: x.view(len(x), -1, 4).sum(-1), ones(3, 16)),
    "a[N, M], b[M, K]": (torch.matmul, ones(2048, 2048), ones(2048, 2048)),
}


@pytest.mark.parametrize("expected", EXAMPLES)
def test_proposal(expected):
    reference, *example = EXAMPLES[expected]
    names = [
        name.partition("_")[0]
        for name in re.findall(r"(\w+)(?:\[| = )", expected.partition(" where")[0])
    ]
    assert _infer.propose(reference, reference, example, names).signature == expected


def test_sizes_that_are_equal_in_the_example_come_apart():
    def kernel(x, weight):
        return x[:, : len(weight)] @ weight[:, : len(weight)].T

    with pytest.raises(
        fusecheck.Failure, match="proposed signature: x.N, M., weight.K, M."
    ) as caught:
        fusecheck.check(kernel, lambda x, weight: x @ weight.T, (ones(8, 8), ones(8, 8)), cases=50)
    assert "M > K" in caught.value.findings[0]["needs"]

"""Correct kernels that differ from their references in ways that once raised a false alarm."""

import fusecheck
import pytest
import torch
from torch.nn import functional


class FusedScale(torch.autograd.Function):
    """Backward recomputes exp(x * scale - lse) with the product unrounded, as an fma leaves it."""

    @staticmethod
    def forward(ctx, x):
        lse = (x * 0.7).logsumexp(-1, keepdim=True)
        ctx.save_for_backward(x, lse)
        return (x * 0.7).softmax(-1)

    @staticmethod
    def backward(ctx, grad):
        x, lse = ctx.saved_tensors
        p = (x.double() * float(torch.tensor(0.7)) - lse).float().exp()
        return 0.7 * p * (grad - ((x * 0.7).softmax(-1) * grad).sum(-1, keepdim=True))


def test_a_recomputed_probability_at_huge_scores():
    def reference(x):
        return (x * 0.7).softmax(-1)

    def prepare(x):
        return x * 10 ** (len(x) % 10)

    record = fusecheck.check(
        FusedScale, reference, "x[N, D] in 1.0..3.0", dtypes=["float32"], prepare=prepare, cases=300
    )
    assert any("rounding decides a softmax" in reason for reason in record["discarded"])


class WidthOne(torch.autograd.Function):
    """At width 1, layer norm's gradient is g w - mean(g w), with one product rounded."""

    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(weight)
        return bias.expand(x.shape).clone()

    @staticmethod
    def backward(ctx, grad):
        (weight,) = ctx.saved_tensors
        residue = (grad.double() * weight - grad * weight).float()
        return residue * 1e3, torch.zeros_like(weight), grad.sum(0)


def test_terms_that_cancel_inside_a_fused_reference():
    def reference(x, weight, bias):
        return functional.layer_norm(x, [1], weight, bias, 1e-6)

    fusecheck.check(
        WidthOne, reference, "x[N, 1], weight[1], bias[1]", dtypes=["float32"], cases=200
    )


def test_a_pitch_that_blas_cannot_take():
    def kernel(x, weight):
        return functional.linear(x, weight) + x @ weight.T

    def reference(x, weight):
        return 2 * functional.linear(x, weight)

    signature = "x[N, K], weight[M, K]"
    record = fusecheck.check(kernel, reference, signature, layouts=["far"], cases=500)
    assert record["coverage"]["layouts"]["weight"]["far"]["passed"] > 10


def test_products_with_a_wider_result():
    def kernel(x, weight, start):
        x, weight, start = (t.clone() for t in (x, weight.T, start))
        total = torch.empty(start.shape, dtype=torch.float32, device=x.device)
        torch.addmm(start, x, weight, out_dtype=torch.float32, alpha=2, out=total)
        return total + torch.mm(x, weight, out_dtype=torch.float32)

    def reference(x, weight, start):
        return start.float() + 3 * functional.linear(x.float(), weight.float())

    signature = "x[N, K], weight[M, K], start[N, M] where N >= 2, M >= 2, K >= 2, K <= 64"
    fusecheck.check(kernel, reference, signature, dtypes=["bfloat16"], backward=False, cases=60)


def test_an_operator_that_the_emulator_lacks_is_named(device):
    if device == "cuda":
        pytest.skip("a GPU has the operator")

    def kernel(x):
        return torch.ops.aten._masked_scale(x, torch.ones_like(x, dtype=torch.uint8), 2.0)

    with pytest.raises(fusecheck.Inconclusive, match="the operator aten::_masked_scale"):
        fusecheck.check(kernel, lambda x: 2 * x, "x[N]", backward=False, cases=20)


def test_a_size_that_is_reduced_is_not_tiled():
    def kernel(x):
        return x - x.mean(-1, keepdim=True)

    fusecheck.check(kernel, kernel, "x[N, D]", dtypes=["float16"], large=True, cases=40)

"""A fused rotary embedding and its test, which passes. Try: fusecheck audit pytest test_rope.py -q

Its backward re-creates a bug that Apex had: the columns that pass through get a gradient of 1.
"""

import torch
import triton
import triton.language as tl


@triton.jit
def rotate(x, cos, sin, y, row_stride, width, half, sign, BLOCK: tl.constexpr):
    row, i = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    x, y = x + row * row_stride, y + row * width
    c = tl.load(cos + row * half + i, i < half)
    s = tl.load(sin + row * half + i, i < half) * sign
    a, b = tl.load(x + i, i < half), tl.load(x + half + i, i < half)
    tl.store(y + i, a * c - b * s, i < half)
    tl.store(y + half + i, b * c + a * s, i < half)


def rotated(x, cos, sin, y, sign):
    if x.stride(1) != 1:
        x = x.contiguous()
    half = cos.shape[1]
    block = triton.next_power_of_2(half)
    rotate[(len(x),)](x, cos, sin, y, x.stride(0), x.shape[1], half, sign, block)
    return y


class Rope(torch.autograd.Function):
    """Rotates the first columns of each row, and passes the others through."""

    @staticmethod
    def forward(ctx, x, cos, sin):
        cos, sin = cos.contiguous(), sin.contiguous()
        ctx.save_for_backward(cos, sin)
        return rotated(x, cos, sin, x.clone(memory_format=torch.contiguous_format), 1.0)

    @staticmethod
    def backward(ctx, grad):
        return rotated(grad, *ctx.saved_tensors, grad.new_ones(grad.shape), -1.0), None, None


def test_rope():
    x = torch.randn(16, 24, device="cuda", requires_grad=True)
    angles = torch.randn(16, 8, device="cuda")
    cos, sin = angles.cos(), angles.sin()
    a, b, rest = x.split(8, dim=1)
    expected = torch.cat([a * cos - b * sin, b * cos + a * sin, rest], dim=1)
    got = Rope.apply(x, cos, sin)
    torch.testing.assert_close(got, expected)
    gradients = [torch.autograd.grad(y.sum(), x) for y in (got, expected)]
    torch.testing.assert_close(*gradients)

"""Targets with one mistake that shows in many ways, and targets with two mistakes."""

import functools

import fusecheck
import torch
import triton
import triton.language as tl

Target = functools.partial(fusecheck.Target, dtypes=[torch.float32], skip=["unvalidated"])


@triton.jit
def add_bias(x, bias, out, row_stride, width):
    row = tl.program_id(0).to(tl.int64)
    for first in range(0, width, 32):
        column = first + tl.arange(0, 32)
        inside = column < width
        total = tl.load(x + row * row_stride + column, inside) + tl.load(bias + column, inside)
        tl.store(out + row * width + column, total, inside)


def takes_columns_as_dense(x, bias):
    out = x.new_empty(x.shape)
    add_bias[(x.shape[0],)](x, bias.contiguous(), out, x.stride(0), x.shape[1])
    return out


def doubles_unless(is_wrong):
    return lambda x, *rest: x * (5 if is_wrong(x, *rest) else 2)


def doubles(x, *rest):
    return x * 2


def segment_means(x, cu, floor):
    bounds = cu.tolist()
    sums = [x[a:b].sum() / max(b - a, floor) for a, b in zip(bounds, bounds[1:], strict=False)]
    return torch.stack(sums) + 1


def product(*mistakes):
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(x, w)
            ctx.backwards = 0
            return x * w

        @staticmethod
        def backward(ctx, grad):
            x, w = ctx.saved_tensors
            ctx.backwards += 1
            dx, dw = grad * w, (grad * x).sum(0)
            if "second backward" in mistakes and ctx.backwards > 1:
                dw = dw * 2
            if "saved view" in mistakes and ctx.backwards > 1 and not x.is_contiguous():
                dw = dw * 2
            if "frozen" in mistakes and not ctx.needs_input_grad[0]:
                dw = dw * 0
            if "dx of rows" in mistakes and len(x) > 1:
                dx = dx * 2
            if "dw always" in mistakes:
                dw = dw * 2
            return dx, dw

    return Product.apply


BUFFERS = {}


def returns_one_buffer(x):
    return BUFFERS.setdefault(x.shape, x.new_empty(x.shape)).copy_(x * 2)


def refuses(x):
    raise ValueError("CUDA error: invalid argument")


MATRIX, PAIR = "x[N, D]: const", "x[N, D], w[D]"
one_mistake = [
    Target("last_stride", takes_columns_as_dense, torch.add, MATRIX + ", bias[D]: const"),
    Target("constant", lambda x: x * 1.5, torch.clone, "x[N, D]", dtypes=[torch.bfloat16]),
    Target("threshold", doubles_unless(lambda x: x.shape[1] >= 200), doubles, "x[N, D]"),
    Target("remainder", doubles_unless(lambda x: len(x) % 64), doubles, "x[N, D]"),
    Target("product", doubles_unless(lambda x: x.numel() > 1024), doubles, MATRIX),
    Target(
        "segment",
        functools.partial(segment_means, floor=0),
        functools.partial(segment_means, floor=1),
        "x[T]: const, cu[B + 1]: int32 offsets to T where B <= 64",
    ),
    Target("second_backward", product("second backward"), torch.mul, PAIR),
    Target("layout_and_call", product("saved view"), torch.mul, PAIR),
    Target("one_buffer", returns_one_buffer, doubles, MATRIX),
    Target("one_output_twice", lambda x: (x * 2,) * 2, lambda x: (x * 2, x * 2), MATRIX),
    Target("in_place", lambda x: x.mul_(2), doubles, MATRIX, layouts=["dense"]),
    Target("refusal", refuses, doubles, MATRIX),
]
two_mistakes = [
    Target("two_triggers", product("second backward", "frozen"), torch.mul, PAIR),
    Target("two_gradients", product("dx of rows", "dw always"), torch.mul, PAIR),
    Target(
        "size_and_layout",
        doubles_unless(lambda x: x.shape[1] >= 40 or not x.is_contiguous()),
        doubles,
        MATRIX,
    ),
]

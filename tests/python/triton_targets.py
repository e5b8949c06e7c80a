"""Triton kernels: correct ones first, then those with a fault, which have a slash in their name."""

import torch
import triton
import triton.language as tl
from fusecheck import Target


@triton.jit
def matmul_kernel(a, b, c, sizes, strides, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros([BLOCK, BLOCK], tl.int32 if c.dtype.element_ty == tl.int32 else tl.float32)
    for start in range(0, sizes[2], BLOCK):
        k = start + tl.arange(0, BLOCK)
        left = tl.load(
            a + rows * strides[0] + k[None, :], (rows < sizes[0]) & (k[None, :] < sizes[2]), 0
        )
        right = tl.load(
            b + k[:, None] * strides[1] + columns, (k[:, None] < sizes[2]) & (columns < sizes[1]), 0
        )
        total += tl.dot(left, right)
    tl.store(c + rows * sizes[1] + columns, total, (rows < sizes[0]) & (columns < sizes[1]))


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n, dtype=torch.int32 if a.dtype == torch.int8 else a.dtype)
    matmul_kernel[triton.cdiv(m, 32), triton.cdiv(n, 32)](
        a.contiguous(), b.contiguous(), c, (m, n, k), (k, n), 32
    )
    return c


@triton.jit
def unmasked_kernel(x, y, count):
    at = tl.arange(0, 4) + tl.program_id(0) * 4
    tl.store(y + at, tl.load(x + at, at < count))  # the line that the finding names


def unmasked(x):
    y = x.new_empty(x.shape)
    unmasked_kernel[(triton.cdiv(len(x), 4),)](x.contiguous(), y, len(x))
    return y


@triton.jit
def add_kernel(x, y, count, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK) + tl.program_id(0) * 8  # right only for blocks of 8
    tl.store(y + at, tl.load(y + at, at < count) + tl.load(x + at, at < count), at < count)


def tuned(configurations, **options):
    kernel = triton.autotune(
        [triton.Config({"BLOCK": b}, num_warps=w) for b, w in configurations], ["count"], **options
    )(add_kernel)

    def call(x):
        y = x.new_zeros(x.shape)
        kernel[(triton.cdiv(len(x), 8),)](x.contiguous(), y, len(x))
        return y

    return call


@triton.jit
def uncompilable_kernel(x):
    tl.store(x, no_such_name)  # noqa: F821


PLAIN = {"layouts": ["dense"], "skip": ["unvalidated"], "backward": False}
ONE = {"dtypes": [torch.float32], **PLAIN}
targets = [
    Target("matmul", matmul, torch.matmul, "a[M, 16*K], b[16*K, 16*N] where M >= 2", **PLAIN),
    Target("int8", matmul, lambda a, b: a.int() @ b.int(), "a[33, K]: int8, b[K, 40]: int8", **ONE),
    Target("tuned", tuned([(8, 1), (8, 2)], reset_to_zero=["y"]), torch.clone, "x[N]", **ONE),
    Target(
        "matmul/exact", matmul, torch.matmul, "a[16, 16], b[16, 16]", precision="float32", **ONE
    ),
    Target("copy/unmasked", unmasked, torch.clone, "x[N]", **ONE),
    Target(
        "tuned/one-wrong",
        tuned([(8, 1), (8, 2), (4, 1)], reset_to_zero=["y"]),
        torch.clone,
        "x[N]",
        **ONE,
    ),
    Target("tuned/no-reset", tuned([(8, 1), (8, 2)]), torch.clone, "x[N]", **ONE),
    Target("any/uncompilable", lambda x: uncompilable_kernel[(1,)](x), torch.clone, "x[N]", **ONE),
]

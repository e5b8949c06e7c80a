"""Kernels with a slash are wrong only at sizes, or on indices, that chance seldom draws."""

import fusecheck
import torch
import triton
import triton.language as tl
from arithmetic import gated, projected, widened

targets = []


def wrong_when(name, condition, function, signature, **options):
    def kernel(*tensors):
        result = function(*tensors)
        return -result if condition(*tensors) else result

    options = {"backward": False} | options
    targets.append(fusecheck.Target(f"reach/{name}", kernel, function, signature, **options))


ROWS, PRODUCT = "a[N, D], b[N, D]", "x[N, K], weight[M, K]"
GATED, PROJECTED = widened(gated), widened(projected)
wrong_when("pair", lambda a, b: min(a.shape) > 256, GATED, ROWS)
wrong_when("triple", lambda x, w: min(*x.shape, len(w)) > 128, PROJECTED, PRODUCT)
wrong_when("long_half", lambda a, b: a.dtype == torch.float16 and a.shape[1] > 40000, GATED, ROWS)
wrong_when("long_strided", lambda a, b: len(a) > 20000 and not a.is_contiguous(), GATED, ROWS)
wrong_when("constant", lambda a, b: a.shape[1] == 4321, GATED, ROWS)
wrong_when("model_width", lambda a, b: a.shape[1] ** 0.5 == 64, GATED, ROWS)
wrong_when(
    "all_products_far_below_zero",
    lambda x, w: min(len(x), len(w)) > 2 and (x.float() @ w.float().T).max() < -5e4,
    PROJECTED,
    PRODUCT,
)
wrong_when(
    "one_expert",
    lambda bias, expert: len(expert) > 200 and len(bias) > 3 and len(expert.unique()) == 1,
    lambda bias, expert: bias[expert],
    "bias[E], expert[T]: int64 in 0..E",
)
wrong_when(
    "long_beside_empty",
    lambda x, starts: starts.diff().max() > 200 and (starts.diff() == 0).any(),
    lambda x, starts: x + len(starts),
    "x[T], starts[B + 1]: int32 offsets to T",
)


@triton.jit(do_not_specialize=["count"])
def negate(x, y, count):
    at = (tl.program_id(1) + tl.program_id(0)).to(tl.int64) * 64 + tl.arange(0, 64)
    tl.store(y + at, -tl.load(x + at, at < count), at < count)


def one_block_for_each_head(x):
    y = torch.empty_like(x, memory_format=torch.contiguous_format)
    negate[(1, x.shape[0] * x.shape[1])](x.contiguous(), y, x.numel())
    return y


@triton.jit(do_not_specialize=["count"])
def negate_in_turns(x, y, count):
    # The stride is that of a grid twice as large.
    for start in range(tl.program_id(0) * 32, count, tl.num_programs(0) * 64):
        at = start + tl.arange(0, 32)
        tl.store(y + at, -tl.load(x + at, at < count), at < count)


def capped_grid(x):
    y = torch.zeros(len(x), dtype=x.dtype, device=x.device)
    negate_in_turns[(min(triton.cdiv(len(x), 32), 3000),)](x.contiguous(), y, len(x), num_warps=1)
    return y


@triton.jit(do_not_specialize=["width"])
def copy_rows(source, target, rows, width, WRITES: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, 256)
    in_order, by_table = row.to(tl.int64) * width + at, tl.load(rows + row) * width + at
    values = tl.load(source + (in_order if WRITES else by_table), at < width)
    tl.store(target + (by_table if WRITES else in_order), values, at < width)


def through_a_table(dtype):
    def kernel(x):
        rows = torch.arange(len(x), device=x.device).to(dtype)
        staged, y = x.new_empty(x.shape), x.new_empty(x.shape)
        copy_rows[(len(x),)](x.contiguous(), staged, rows, x.shape[1], True)
        copy_rows[(len(x),)](staged, y, rows, x.shape[1], False)
        return y

    return kernel


for name, kernel, reference, signature in (
    ("reach/grid", one_block_for_each_head, torch.neg, "x[B, H, 64] where B <= 512, H <= 256"),
    ("reach/capped_grid", capped_grid, torch.neg, "x[N]"),
    ("table/int32", through_a_table(torch.int32), torch.clone, "x[N, D] where D <= 256"),
    ("table", through_a_table(torch.int64), torch.clone, "x[N, D] where D <= 256"),
):
    targets.append(
        fusecheck.Target(name, kernel, reference, signature, dtypes=["float16"], backward=False)
    )


def split_by_queries(q, k):
    splits = 128 // len(q) if len(k) > 700 else 1
    return q * k[0] + 0 * splits


def refuses_no_queries(q, k):
    assert len(q) > 0
    return split_by_queries(q, k)


for name, kernel in (("empty/divides", split_by_queries), ("empty", refuses_no_queries)):
    signature = "q[N], k[M] where N >= 0"
    targets.append(fusecheck.Target(name, kernel, lambda q, k: q * k[0], signature, backward=False))

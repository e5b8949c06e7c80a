"""Pipelines in their Hopper form, from CUDA and from Triton. A name with a slash has a fault."""

import ctypes
import functools
from pathlib import Path

import fusecheck
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

GEMM = ctypes.CDLL(
    fusecheck.load(
        "scaled_gemm",
        "scaled_gemm.cu",
        extra_cuda_cflags=["-arch=sm_90a"],
        extra_include_paths=[str(Path(__file__).parents[2])],
        is_python_module=False,
    )
)
triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))


def scaled_gemm(frees_early, a, b, a_scale, b_scale):
    c = a_scale.new_empty(len(a), len(b))
    addresses = [t.data_ptr() for t in (a, b, a_scale, b_scale, c)]
    addresses.append(torch.cuda.current_stream().cuda_stream)
    GEMM.run(*map(ctypes.c_void_p, addresses), len(a), *b.shape, frees_early)
    return c


def scaled_product(a, b, a_scale, b_scale):
    left = a.float() * a_scale.repeat_interleave(128, 1)
    return left @ (b.float() * b_scale.repeat_interleave(128, 0).repeat_interleave(128, 1)).T


@triton.jit(do_not_specialize=["m", "n", "k"])
def product(a, b, c, m, n, k, ROWS: tl.constexpr, ON_DEVICE: tl.constexpr):
    if ON_DEVICE:
        a = tl.make_tensor_descriptor(a, [m, k], [k, 1], [ROWS, 32])
        b = tl.make_tensor_descriptor(b, [k, n], [n, 1], [32, 64])
        c = tl.make_tensor_descriptor(c, [m, n], [n, 1], [ROWS, 64])
    top, left = tl.program_id(0) * ROWS, tl.program_id(1) * 64
    total = tl.zeros((ROWS, 64), tl.float32)
    for at in range(0, k, 32):
        total = tl.dot(a.load([top, at]), b.load([at, left]), total)
    c.store([top, left], total.to(c.dtype))


def described_product(on_device, blocks, a, b):
    (m, k), n, rows = a.shape, b.shape[1], 64 * blocks
    c = a.new_empty(m, n)
    boxes = zip((a, b, c), ([rows, 32], [32, 64], [rows, 64]), strict=True)
    tensors = (t if on_device else TensorDescriptor.from_tensor(t, box) for t, box in boxes)
    grid = triton.cdiv(m, rows), triton.cdiv(n, 64)
    product[grid](*tensors, m, n, k, rows, on_device, num_ctas=blocks)
    return c


@triton.jit
def add_rows(x, y):
    left = tl.program_id(1) * 16
    y.atomic_add([0, left], x.load([tl.program_id(0) * 8, left]))


def sum_of_blocks(x):
    y = x.new_zeros(8, x.shape[1])
    grid = len(x) // 8, triton.cdiv(x.shape[1], 16)
    add_rows[grid](*(TensorDescriptor.from_tensor(t, [8, 16]) for t in (x, y)))
    return y


def target(name, kernel, reference, signature, dtypes):
    options = dict(dtypes=dtypes, layouts="dense", backward=False, skip=["unvalidated"])
    return fusecheck.Target(name, kernel, reference, signature, **options)


SCALED = """a[M, 128*G]: float8_e4m3fn, b[128*N, 128*G]: float8_e4m3fn,
    a_scale[M, G] in 0.5..2.0, b_scale[N, G] in 0.5..2.0 where M <= 200, N <= 2, G in {3, 4, 5}"""
PLAIN = "a[M, 8*K], b[8*K, 8*N] where M <= 200, N <= 20, K <= 30"
targets = [
    target(name, functools.partial(scaled_gemm, "/" in name), scaled_product, SCALED, "float32")
    for name in ("scaled_gemm", "scaled_gemm/frees-early")
]
targets += [
    target(name, functools.partial(described_product, *how), torch.matmul, PLAIN, "bfloat16")
    for name, how in {"on_host": (False, 1), "on_device": (True, 1), "in_pairs": (False, 2)}.items()
]
targets.append(
    target(
        "reduction",
        sum_of_blocks,
        lambda x: x.view(-1, 8, x.shape[1]).sum(0),
        "x[8*M, 4*N] where M <= 9, N <= 9",
        "float32",
    )
)

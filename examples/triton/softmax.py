"""A fused softmax over the last dimension, in Triton. It knows nothing of fusecheck."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4)], key=["width"])
@triton.jit
def forward_kernel(x_ptr, y_ptr, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * width + columns
    x = tl.load(x_ptr + at, columns < width, other=-float("inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x))
    tl.store(y_ptr + at, weights / tl.sum(weights), columns < width)


@triton.jit
def backward_kernel(y_ptr, dy_ptr, dx_ptr, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * width + columns
    y = tl.load(y_ptr + at, columns < width, other=0).to(tl.float32)
    dy = tl.load(dy_ptr + at, columns < width, other=0).to(tl.float32)
    tl.store(dx_ptr + at, y * (dy - tl.sum(y * dy)), columns < width)


def launch(kernel, *tensors):
    """Both kernels take dense tensors, and write the last one."""
    width = tensors[0].shape[-1]
    kernel[(tensors[0].numel() // width,)](*tensors, width, BLOCK=triton.next_power_of_2(width))
    return tensors[-1]


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = launch(forward_kernel, x.contiguous(), x.new_empty(x.shape))
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        return launch(backward_kernel, y, dy.contiguous(), torch.empty_like(y))


class HastySoftmax(Softmax):
    """The same, but for one `.contiguous()`. It passes a test with random tensors."""

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        return launch(backward_kernel, y, dy, torch.empty_like(y))

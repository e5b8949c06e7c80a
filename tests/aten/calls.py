"""ATen calls whose results' dtypes, shapes and strides, or errors, are compared with a GPU's.

`python3 tests/aten/calls.py FILE` writes what the present device gives. answers.txt is an H200's.
"""

import itertools
import os
import sys
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F

# Each is called in every dtype below, on dense and on transposed arguments. x and y are [4, 8],
# w is [8], image is [2, 4, 6, 6], q is [2, 2, 4, 8], and `at` has indices below 4.
CALLS = """
x + y | x * 2 | x / y | x ** 2 | x + w | x + y.float() | x * torch.tensor(2.0) | x.to(torch.float64)
x.exp() | x.rsqrt() | x.sigmoid() | x.tanh() | x.erf() | x.log1p() | x.abs() | x.round() | x > y
x.clamp(0, 1) | torch.where(x > 0, x, y) | x.masked_fill(x > 0, 0) | torch.lerp(x, y, 0.5)
torch.addcmul(x, x, y) | x.nan_to_num() | x // 2 | x % 2 | x & y | x.isnan() | x.frexp()
F.relu(x) | F.gelu(x) | F.gelu(x, approximate="tanh") | F.silu(x) | F.softplus(x) | F.glu(x)
F.logsigmoid(x) | F.leaky_relu(x) | F.mish(x) | F.elu(x) | F.hardswish(x) | F.dropout(x, 0.5)
torch.native_dropout(x, 0.5, True) | torch.rand_like(x) | torch.zeros_like(x) | x.clone()
x.sum() | x.sum(0) | x.mean(1, keepdim=True) | x.amax(0) | x.max(1) | x.argmax(0) | x.prod(0)
x.var(0) | torch.var_mean(x, 1) | x.norm(dim=1) | x.logsumexp(1) | x.any(0) | x.median(1)
x.cumsum(0) | x.cumsum(1) | x.cumprod(1) | x.cummax(1) | x.logcumsumexp(1)
x.sum(0, dtype=torch.float32)
x.sort(1) | x.sort(0) | x.argsort(1) | x.topk(2, 1) | x.kthvalue(2, 1) | x.count_nonzero(0)
x.softmax(0) | x.softmax(1) | x.log_softmax(1) | x.softmax(1, dtype=torch.float32)
F.layer_norm(x, [8], w, w) | torch.native_layer_norm(x, [8], w, None, 1e-5)
F.layer_norm(x, [8], w.float(), w.float()) | F.rms_norm(x, [8], w) | F.rms_norm(x, [8], w.float())
F.normalize(x) | F.group_norm(image, 2) | F.group_norm(image, 2, w[:4].float(), w[:4].float())
torch.native_group_norm(image.contiguous(), None, None, 2, 4, 36, 2, 1e-5)
F.batch_norm(image, None, None, training=True) | F.instance_norm(image)
torch.native_batch_norm(image, None, None, None, None, True, 0.1, 1e-5)
x @ y.T | x.T @ y | x @ w | w @ w | q @ q.mT | F.linear(x, y) | F.linear(x, y, w[:4])
x @ y.T.float()
torch.addmm(w[:4], x, y.T) | torch.outer(w, w) | torch.einsum("ab,cb->ca", x, y)
torch.baddbmm(q[0, ..., :4], q[0], q[1].mT) | torch.mm(x, y.T, out_dtype=torch.float32)
F.scaled_dot_product_attention(q, q, q) | F.scaled_dot_product_attention(q, q, q, is_causal=True)
F.scaled_dot_product_attention(q, q, q, x[:, :4] > 0)
F.conv2d(image, image[:, :, :3, :3]) | F.conv1d(q[0], q[0, :, :1, :3], groups=2)
F.conv2d(image, image.new_ones(4, 1, 3, 3), groups=4) | F.max_pool2d(image, 2)
F.avg_pool2d(image, 2)
F.adaptive_avg_pool2d(image, 2) | F.interpolate(image, scale_factor=2) | F.pad(x, (1, 2))
F.unfold(image, 2)
F.embedding(at, x) | x[at] | x[:, at] | x[at.cpu()] | x.index_select(0, at)
x.gather(1, at[:, None])
x.scatter(1, at[:, None], y) | x.scatter_add(1, at[:, None], y) | x.index_add(0, at, y)
x.index_copy(0, at, y) | x.index_put((at,), y, accumulate=True) | x.index_select(0, at.cpu())
x.gather(1, at[:, None].cpu()) | F.one_hot(at, 4) | at.bincount()
torch.searchsorted(w.sort()[0], w)
torch.cat([x, y]) | torch.cat([image, image], 1) | torch.stack([x, y]) | x.repeat(2, 1) | x.flip(0)
x.repeat_interleave(2, 0) | x.roll(1, 1) | x.tril() | x.triu(1) | w.diag() | x.reshape(8, 4)
x.view(32)
torch.cat([x, y.cpu()]) | x + y.cpu() | x.cpu() + y.sum() | x.cpu() @ y.T | x.numpy()
x.sum().item()
x.clone().copy_(y.cpu()) | x.clone().add_(y.double()) | x[:1].expand(4, 8).add_(1)
torch.add(x, y, out=y.cpu())
F.cross_entropy(x, at) | F.cross_entropy(x, at, reduction="none") | F.cross_entropy(x, at.int())
F.cross_entropy(x, at, w.float()) | F.cross_entropy(x, at.cpu()) | F.nll_loss(x, at)
F.mse_loss(x, y)
F.mse_loss(x, y.float()) | F.kl_div(x, y, reduction="none")
F.binary_cross_entropy_with_logits(x, y)
F.smooth_l1_loss(x, y, reduction="none") | F.cosine_similarity(x, y) | torch.cdist(x, y)
x.to(torch.float8_e4m3fn) | x.to(torch.float8_e4m3fn) + 1 | x.to(torch.float8_e4m3fn).sum()
x.to(torch.float8_e4m3fn).abs() | x.to(torch.float8_e5m2).float() | torch.fft.rfft(x)
torch.complex(x, y)
torch.linalg.solve_triangular(x[:, :4], y, upper=True) | x.histc(4) | x.abs().add(1).multinomial(2)
x.sin() | x.reciprocal() | x.sign() | torch.maximum(x, y) | torch.atan2(x, y) | x.std(1)
x.aminmax(dim=0)
x.nonzero() | x[x > 3] | x.unique() | x.mode(1) | x.take_along_dim(at[:, None], 1) | x.nansum(0)
x.scatter_reduce(1, at[:, None], y, "amax") | x.masked_scatter(x > 0, y)
torch._foreach_mul([x], 2)[0]
F.embedding_bag(at[None], x) | F.pixel_shuffle(image, 2)
F.conv_transpose2d(image, image.transpose(0, 1))
torch._int_mm(x.repeat(8, 1).to(torch.int8), y.repeat(2, 1).to(torch.int8).T)
torch._fused_rms_norm(x, [8], w, 1e-5)
gradient(lambda x: x.softmax(1), x) | gradient(lambda x: x.log_softmax(1, dtype=torch.float32), x)
gradient(lambda x: F.layer_norm(x, [8], w), x) | gradient(lambda w: F.rms_norm(x, [8], w), w)
gradient(F.gelu, x) | gradient(F.silu, x) | gradient(lambda x: x @ y.T, x) | gradient(torch.sum, x)
gradient(lambda x: F.embedding(at, x), x) | gradient(lambda x: F.cross_entropy(x, at), x)
gradient(lambda x: F.group_norm(x, 2), image) | gradient(lambda x: x[at], x)
gradient(lambda x: F.scaled_dot_product_attention(x, q, q), q)
"""
DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int32]


def gradient(function, argument):
    argument = argument.detach().requires_grad_()
    result = function(argument)
    return torch.autograd.grad(result, argument, torch.ones_like(result))


def arguments(dtype, transposed):
    def made(*shape, order):
        values = (torch.arange(torch.Size(shape).numel()) % 7 + 1).view(shape).to("cuda", dtype)
        back = [order.index(i) for i in range(len(order))]
        return values.permute(order).contiguous().permute(back) if transposed else values

    return {
        "x": made(4, 8, order=[1, 0]),
        "y": made(4, 8, order=[1, 0]),
        "w": made(8, order=[0]),
        "image": made(2, 4, 6, 6, order=[0, 2, 3, 1]),
        "q": made(2, 2, 4, 8, order=[0, 2, 1, 3]),
        "at": torch.tensor([2, 0, 3, 1], device="cuda"),
    }


def described(result):
    if isinstance(result, tuple):
        return " ".join(map(described, result))
    if not isinstance(result, torch.Tensor):
        return type(result).__name__
    # The stride of a dimension of size 1 is never used.
    steps = zip(result.shape, result.stride(), strict=True)
    sizes = ",".join(f"{size}:{step}" if size > 1 else str(size) for size, step in steps)
    return f"{'cpu:' * result.is_cpu}{str(result.dtype).removeprefix('torch.')}[{sizes}]"


def answer(call, dtype, transposed):
    try:
        return described(
            eval(
                call, {"torch": torch, "F": F, "gradient": gradient} | arguments(dtype, transposed)
            )
        )
    except Exception as error:
        # From one release to the next, some RuntimeErrors have become this subclass.
        return type(error).__name__.replace("NotImplementedError", "RuntimeError")


def main(file):
    warnings.simplefilter("ignore")
    calls = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(" | ")]
    lines = [
        "\t".join([call, *(answer(call, *how) for how in itertools.product(DTYPES, (False, True)))])
        for call in calls
    ]
    heading = f"# {torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    Path(file).write_text("\n".join([heading, *lines, ""]))


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)  # on a GPU, autograd's thread sometimes aborts an orderly exit

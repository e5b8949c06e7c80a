"""For each option: a target that passes only with it, and its twin `NAME/without` that fails."""

import torch
from fusecheck import Target
from torch import nn
from torch.nn import functional


def twins(name, kernel, reference, signature, **option):
    return [
        Target(name, kernel, reference, signature, dtypes=[torch.float32], **option),
        Target(f"{name}/without", kernel, reference, signature, dtypes=[torch.float32]),
    ]


class Doubled(torch.autograd.Function):
    """Its second output has no gradient, and backward overwrites the upstream gradient."""

    @staticmethod
    def forward(ctx, x, in_place):
        ctx.in_place = in_place
        return x * 2, x * 3

    @staticmethod
    def backward(ctx, grad, _):
        return grad.contiguous().mul_(2) if ctx.in_place else grad * 2, None


def dropout(x):
    mask = torch.rand(x.shape, device=x.device) < 0.5
    return x * mask * 2, mask


def truncated(x):
    return (x.contiguous().view(torch.int32) & -8192).view(torch.float32)


def reversed_top(x):
    values, indices = x.flip(-1).max(-1)
    return values, x.shape[-1] - 1 - indices


targets = [
    *twins(
        "prepare",
        lambda log_p: log_p.exp(),
        lambda log_p: log_p.softmax(-1),
        "log_p[N, V]: const",
        prepare=lambda log_p: log_p.log_softmax(-1),
    ),
    *twins(
        "observe",
        reversed_top,
        lambda x: tuple(x.max(-1)),
        "x[N, D]: int32 in 0..3",
        observe=lambda values, indices, x: (values, x.gather(-1, indices[:, None])),
    ),
    *twins("rtol", lambda x: x.exp() * 1.001, torch.exp, "x[N] in -3.0..3.0", rtol=2e-3),
    *twins(
        "precision",
        lambda a, b: truncated(a) @ truncated(b),
        torch.matmul,
        "a[M, K]: const, b[K, N]: const",
        precision="tf32",
    ),
    *twins(
        "differentiable",
        lambda x: Doubled.apply(x, False),
        lambda x: (x * 2, x * 3),
        "x[N]",
        differentiable=[0],
    ),
    *twins(
        "consumes_grads",
        lambda x: Doubled.apply(x, True)[0],
        lambda x: x * 2,
        "x[N]",
        consumes_grads=True,
    ),
    *twins("backward", lambda x: x.detach() * 2, lambda x: x * 2, "x[N]", backward=False),
    *twins(
        "layouts",
        lambda x: x.as_strided(x.shape, [1]) * 2,
        lambda x: x * 2,
        "x[N]: const",
        layouts=["dense"],
    ),
    *twins(
        "skip",
        lambda x: x.mul_(2) * 1,
        lambda x: x * 2,
        "x[N]: const",
        skip=["mutation", "expanded", "broadcast"],
    ),
    Target(
        "sees",
        dropout,
        lambda x, y, mask: (x * mask * 2, mask),
        "x[N, D]",
        reference_sees_outputs=True,
    ),
    Target(
        "sees/without",
        dropout,
        lambda x, outputs: (x * outputs[1], outputs[1]),
        "x[N, D]",
        reference_sees_outputs=True,
    ),
    Target(
        "keywords",
        lambda x, *, scale: {"y": x * scale},
        lambda x, scale: {"y": scale * x},
        "x[N], *, scale in {2, 0.5}",
    ),
]


class Norm(nn.Module):
    def __init__(self, width, gain_width):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(gain_width))
        self.linear = nn.Linear(width, gain_width, bias=False)

    def forward(self, x):
        gain = self.gain.repeat(x.shape[-1])[: x.shape[-1]]
        return functional.linear(x * gain, self.linear.weight)


class RightNorm(Norm):
    def __init__(self, In, Out):
        super().__init__(In, Out)
        self.gain = nn.Parameter(torch.ones(In))


modules = [
    Target.module(RightNorm, RightNorm, "x[B, In], Out = M", name="module"),
    Target.module(
        lambda In, Out: Norm(In, Out),
        RightNorm,
        "x[B, In], Out = M",
        name="module/without",
        dtypes=["float32"],
    ),
]

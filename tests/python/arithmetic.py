"""Plain operations, and ways to compute them in another precision."""

import torch
from torch.nn import functional


def gated(a, b):
    return functional.silu(a) * b


def standardised(x, gain):
    centred = x - x.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * gain


def projected(x, weight):
    return x @ weight.T


def log_probabilities(x):
    return x - x.logsumexp(-1, keepdim=True)


def widened(function, finish=lambda y, dtype: y.to(dtype)):
    """The function in float32, with one rounding at the end."""
    return lambda *tensors: finish(function(*(t.float() for t in tensors)), tensors[0].dtype)


def scaled(function, output=1.0, gradient=1.0):
    def finish(y, dtype):
        return (y.detach() * output + (y - y.detach()) * gradient).to(dtype)

    return widened(function, finish)


def truncated(y, dtype):
    """Rounds towards zero, as a cast by a shift does."""
    exact, near = y.detach(), y.detach().to(dtype)
    if near.element_size() == 2:
        near = (near.view(torch.int16) - (near.float().abs() > exact.abs()).short()).view(dtype)
    return (near.float() + (y - exact)).to(dtype)

"""Targets that pass only because of what they declare, and their twins `NAME/without`."""

import torch
from fusecheck import Target


def needs(holds):
    return lambda x: x * (2 if holds(x) else 3)


def twins(name, kernel, reference, declared, plain, **option):
    return [
        Target(name, kernel, reference, declared, **option),
        Target(f"{name}/without", kernel, reference, plain),
    ]


def promised(promise, holds):
    plain = "x[N, D]: const"
    return twins(promise.split()[0], needs(holds), lambda x: x * 2, f"{plain} {promise}", plain)


def has_aligned_rows(x):
    return all(row.data_ptr() % 16 == 0 for row in x[:4])


def step(skips_last):
    def apply(params, grads, rate):
        pairs = list(zip(params, grads, strict=True))
        for param, grad in pairs[:2] if skips_last else pairs:
            param.sub_(grad, alpha=rate)

    return apply


def keep_away_from_zero(params, grads, rate):
    return {"grads": [grad.abs() + 1 for grad in grads]}


def first_is_needed(params, grads, rate):
    step(False)([params[0], *params[1:]], grads, rate)


LISTS = "params[N]: inout list of K, grads[N]: const list of K, rate = 0.5"
CAST = "x[N]: const, out_dtype in {float32, float16}"
targets = [
    *promised("contiguous", torch.Tensor.is_contiguous),
    *promised("last_contiguous", lambda x: x.stride(-1) == 1),
    *promised("aligned 16", has_aligned_rows),
    *twins("wider", torch.exp, lambda x: x.float().exp(), "x[N]", "x[N]", wider_reference=True),
    Target("cast", lambda x, to: x.to(to), lambda x, to: x.to(to), CAST),
    Target("cast/without", lambda x, to: x.float() * 1, lambda x, to: x.to(to) * 1, CAST),
    Target("lists", step(False), step(False), LISTS, prepare=keep_away_from_zero),
    Target("lists/two", step(True), step(False), LISTS),
    Target("lists/empty", first_is_needed, step(False), LISTS),
]

"""Operations with no reference. Each is x * w along the rows, with one fault or with none."""

import fusecheck
import torch


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, fault):
        ctx.fault, ctx.calls = fault, 0
        if fault == "assumes_dense" and x.stride(1) == 1 and x.stride(0) > x.shape[1]:
            x = x.as_strided(x.shape, (x.shape[1], 1))
        if fault == "straight_through":
            x = (x * 16).round() / 16
        ctx.save_for_backward(x, w)
        if fault == "reads_fresh_memory":
            return x * w + torch.empty_like(w) * 0.5
        return x * w

    @staticmethod
    def backward(ctx, grad):
        x, w = ctx.saved_tensors
        ctx.calls += 1
        dx, dw = grad * w, (grad * x).sum(0)
        match ctx.fault:
            case "ignores_upstream":
                dw = x.sum(0)
            case "wrong_flag":
                dw = dw if ctx.needs_input_grad[0] else None
            case "second_backward":
                dw = dw * ctx.calls
            case "wrong_slope":
                dx = 2 * dx
            case "overwrites_upstream" if grad.is_contiguous():
                grad.data.zero_()
            case "demands_strides":
                assert grad.stride() == (grad.shape[1], 1) or not grad.is_contiguous()
            case "backward_raises":
                raise RuntimeError("no backward")
        return dx, dw, None


# The kind of its finding, and words of its needs.
FAULTS = {
    "assumes_dense": ("output", "x"),
    "reads_fresh_memory": ("uninitialized", ""),
    "ignores_upstream": ("gradient", ""),
    "wrong_flag": ("gradient", "x"),
    "second_backward": ("gradient", "backward"),
    "wrong_slope": ("gradient", ""),
    "overwrites_upstream": ("mutation", ""),
    "demands_strides": ("rejected", "upstream"),
    "backward_raises": ("rejected", ""),
}
CORRECT = {
    "scale": lambda x, w: Scale.apply(x, w, ""),
    "straight_through": lambda x, w: Scale.apply(x, w, "straight_through"),
    "kinks": lambda x, w: (x * w).relu().amax(1),
    "dropout": lambda x, w: (torch.nn.functional.dropout(x * w), x * w),
    "softmax": lambda x, w: (x * w).softmax(1) @ w,
    "norm": lambda x, w: torch.nn.functional.layer_norm(x, w.shape, w),
}

targets = [fusecheck.Target(name, CORRECT[name], None, "x[N, D], w[D]") for name in CORRECT] + [
    fusecheck.Target(
        name,
        lambda x, w, fault=name: Scale.apply(x, w, fault),
        None,
        "x[N, D], w[D] where N <= 64, D <= 64",
    )
    for name in FAULTS
]

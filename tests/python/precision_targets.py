"""Correct kernels that round in their own ways, and, with a slash, ones that are slightly wrong."""

import fusecheck
import torch
from arithmetic import gated, log_probabilities, projected, scaled, standardised, truncated, widened

OPERATIONS = {
    "gated": (gated, "a[N, D], b[N, D]"),
    "standardised": (standardised, "x[N, D], gain[D]"),
    "projected": (projected, "x[N, K], weight[M, K]"),
    "log_probabilities": (log_probabilities, "x[N, V]"),
}
HALVES = ["float16", "bfloat16"]
targets = []


def add(name, kernel, function, signature, dtypes=HALVES, **options):
    reference = widened(function)
    targets.append(fusecheck.Target(name, kernel, reference, signature, dtypes=dtypes, **options))


for name, (function, signature) in OPERATIONS.items():
    add(f"{name}_truncated", widened(function, truncated), function, signature)
    add(f"{name}_in_bfloat16", function, function, signature, HALVES[1:])
    add(f"{name}/float16", scaled(function, output=0.997), function, signature, HALVES[:1])
    add(f"{name}/bfloat16", scaled(function, output=0.98), function, signature, HALVES[1:])
    add(f"{name}/gradient", scaled(function, gradient=0.975), function, signature, HALVES[1:])

# An overflow is no matter of rounding. The cube of rsqrt(1e-5) in the gradient of `standardised`,
# the square of 256 in its output, and a sum of 65,520 ones in `log_probabilities`, are past the
# largest float16.
add("standardised/overflow/gradient", standardised, *OPERATIONS["standardised"], HALVES[:1])
for name, limit in (("standardised_in_float16", 100.0), ("standardised/overflow", 400.0)):
    signature = f"x[N, D] in {-limit}..{limit}, gain[D]"
    add(name, standardised, standardised, signature, HALVES[:1], backward=False)
for name, signature in (
    ("gated", OPERATIONS["gated"][1]),
    ("projected", OPERATIONS["projected"][1]),
    ("log_probabilities", "x[N, V] where V <= 65504"),
):
    add(f"{name}_in_float16", OPERATIONS[name][0], OPERATIONS[name][0], signature, HALVES[:1])


def gain_after_the_cast(x, gain):
    """The upstream gradient times the gain is a float16, which overflows if both are large."""
    return gain * torch.tanh(x.float()).to(x.dtype)


def gain_before_the_cast(x, gain):
    return gain * torch.tanh(x)


add("late_gain", gain_after_the_cast, gain_before_the_cast, "x[N, D], gain[D]", HALVES[:1])


def quick_gelu(x, slope=1.702):
    return x * torch.sigmoid(slope * x)


def rounded(constant, like):
    return torch.tensor(constant).to(like.dtype).item()


add(
    "rounded_slope",
    lambda x: quick_gelu(x.float(), rounded(1.702, x)).to(x.dtype),
    quick_gelu,
    "x[N, D]",
)
add(
    "rounded_mean",
    lambda x: (x.float().square().sum(-1) * rounded(1 / x.shape[-1], x)).to(x.dtype),
    lambda x: x.square().mean(-1),
    "x[N, D] where D <= 8192",
)
add(
    "rounded_slope/other", widened(lambda x: quick_gelu(x, 1.72)), quick_gelu, "x[N, D]", HALVES[:1]
)


def nearly_equal(x):
    return (x + 1000.0,)


# The logarithm of the sum is rounded near 1,000, and then nearly all of it cancels.
add(
    "log_probabilities/of_large_values/gradient",
    log_probabilities,
    log_probabilities,
    "x[N, V] where V <= 64",
    HALVES[1:],
    prepare=nearly_equal,
)


def sum_less_itself(x):
    total = x.sum(-1, keepdim=True)
    return torch.cat([total.clone() + -total, x[:, :1]])


def sum_less_itself_reversed(x):
    return torch.cat([x.sum(-1, keepdim=True) - x.flip(-1).sum(-1, keepdim=True), x[:, :1]])


add("moved_sum", sum_less_itself_reversed, sum_less_itself, "x[N, D]", ["float32"], backward=False)


def marked(x, valid):
    return torch.where(valid, x, torch.nan)


for name, kernel in (("marked", marked), ("marked/zero", lambda x, valid: x * valid)):
    targets.append(fusecheck.Target(name, kernel, marked, "x[N], valid[N]: bool", backward=False))


def to_fp8_through(dtype):
    return lambda x: (3 * x).clamp(-448, 448).to(dtype).to(torch.float8_e4m3fn)


for name, inner, inner_of_reference in (
    ("fp8_through_float16", torch.float16, torch.float32),
    ("fp8_through_bfloat16_as_asked", torch.bfloat16, torch.bfloat16),
    ("fp8/through_bfloat16", torch.bfloat16, torch.float32),
):
    kernel, reference = to_fp8_through(inner), to_fp8_through(inner_of_reference)
    options = {"dtypes": ["float32"], "backward": False}
    targets.append(fusecheck.Target(name, kernel, reference, "x[N, D]", **options))

add(
    "gelu/through_tanh",
    widened(lambda x: torch.nn.functional.gelu(x, approximate="tanh")),
    torch.nn.functional.gelu,
    "x[N, D]",
    HALVES[:1],
    backward=False,
)


def tanh_gelu(x):
    return torch.nn.functional.gelu(x, approximate="tanh")


def gelu_in_steps(x):
    """In a half type, the gate is -1 from about x = -3 on, and the result is then zero."""
    return 0.5 * x * (1 + torch.tanh(0.7978845608 * x * (1 + 0.044715 * x * x)))


add("tanh_gelu_in_steps", gelu_in_steps, tanh_gelu, "x[N, D]", backward=False)
add(
    "erf_gelu_in_steps",
    lambda x: x / 2 * (1 + torch.erf(x.float() / 2**0.5).to(x.dtype)),
    torch.nn.functional.gelu,
    "x[N, D]",
)
add(
    "gelu/cut_off",
    widened(lambda x: torch.where(x < -2.5, 0, tanh_gelu(x))),
    tanh_gelu,
    "x[N, D]",
    backward=False,
)

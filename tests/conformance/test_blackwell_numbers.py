"""Blackwell's conversions against CUDA's headers, and its arithmetic against the older forms."""

import ctypes
import subprocess
from pathlib import Path

import emulated
import pytest
import torch
from fusecheck.toolchain import compilers


@pytest.fixture(autouse=True)
def on_the_b200(use_gpu):
    use_gpu("b200")


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    library = tmp_path_factory.mktemp("headers") / "conversions.so"
    source = Path(__file__).with_name("host_conversions.cpp")
    flags = ["-std=c++20", "-shared", "-Xcompiler=-fPIC", "-cudart=none"]
    subprocess.run([compilers.nvcc(), *flags, source, "-o", library], check=True)
    return ctypes.CDLL(str(library))


def each(statements, *columns):
    """The word `d` that the statements make of each row's words `a`, `b`, `c` and `e`."""
    count = len(columns[0])
    given = torch.zeros(-(-count // 256) * 256, 4, dtype=torch.int32)
    given[:count, : len(columns)] = torch.stack([column.view(torch.int32) for column in columns], 1)
    kernel = f""".version 8.8
      .target sm_100a
      .address_size 64
      .visible .entry test(.param .u64 given, .param .u64 made) {{
        .reg .b32 a, b, c, d, e, t; .reg .b64 from, to, x, y, z; .reg .b16 h, k; .reg .b8 n;
        ld.param.u64 from, [given]; ld.param.u64 to, [made];
        mov.u32 t, %tid.x; mov.u32 a, %ctaid.x; mad.lo.u32 t, a, 256, t;
        mad.wide.u32 from, t, 16, from; mad.wide.u32 to, t, 4, to;
        ld.global.v4.b32 {{a, b, c, e}}, [from]; {statements} st.global.b32 [to], d;
      }}"""
    made = emulated.launch(kernel, 256, given.numpy().tobytes(), 4 * len(given), len(given) // 256)
    assert isinstance(made, bytes), made
    return torch.frombuffer(bytearray(made), dtype=torch.int32)[:count]


# Every tie of these formats is a bfloat16, so those and their neighbours stand for all floats.
HALVES = torch.arange(2**16, dtype=torch.int32)
FLOATS = (HALVES[:, None] << 16 | torch.tensor([0, 1, 0xFFFF], dtype=torch.int32)).flatten()
SCALES = [f"{direction}{limit}" for direction in ("rz", "rp") for limit in ("", ".satfinite")]


@pytest.mark.parametrize("name", ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1", *SCALES])
def test_narrowing_agrees_with_the_headers(headers, name):
    codes = torch.empty_like(FLOATS)
    pointers = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (FLOATS, codes))
    headers.narrow(name.encode(), *pointers, ctypes.c_size_t(len(codes)))
    form = f"{name}.ue8m0x2" if name in SCALES else f"rn.satfinite.{name}x2"
    result, width = ("n", 4) if name == "e2m1" else ("h", 8)
    got = each(
        f"cvt.{form}.f32 {result}, a, b; cvt.u32.u{2 * width} d, {result};", FLOATS, FLOATS.flip(0)
    )
    assert torch.equal(got, codes << width | codes.flip(0))
    if name in SCALES:
        got = each(f"cvt.{form}.bf16x2 h, a; cvt.u32.u16 d, h;", HALVES << 16 | HALVES.flip(0))
        assert torch.equal(got, codes[::3] << 8 | codes[::3].flip(0))


@pytest.mark.parametrize("name, count", [("e2m3", 64), ("e3m2", 64), ("e2m1", 16), ("ue8m0", 256)])
def test_widening_agrees_with_the_headers(headers, name, count):
    wide = torch.tensor(
        [headers.widen(name.encode(), code) for code in range(count)], dtype=torch.int32
    )
    source, width = ("n", 4) if name == "e2m1" else ("h", 8)
    codes = HALVES[:count]
    result = "bf16x2" if name == "ue8m0" else "f16x2"
    statements = f"cvt.u{2 * width}.u32 {source}, a; cvt.rn.{result}.{name}x2 d, {source};"
    assert torch.equal(each(statements, codes << width | codes.flip(0)), wide << 16 | wide.flip(0))


@pytest.mark.parametrize(
    "name, dtype, bits", [("f16", torch.float16, 13), ("bf16", torch.bfloat16, 16)]
)
def test_stochastic_rounding_to_halves_adds_the_random_bits(name, dtype, bits):
    generator = torch.Generator().manual_seed(0)
    values = (torch.rand(4096, generator=generator) + 0.01) * (HALVES[:4096] % 2 * 200 - 100)
    random = torch.randint(2**bits, (4096,), generator=generator, dtype=torch.int32)
    cut = (values.view(torch.int32) + random >> bits << bits).view(torch.float32)
    got = each(f"cvt.rs.{name}x2.f32 d, a, a, b;", values, random << 16)
    assert torch.equal((got >> 16).short().view(dtype).float(), cut)


@pytest.mark.parametrize(
    "name, one", [("e4m3", 0x38), ("e5m2", 0x3C), ("e2m3", 8), ("e3m2", 12), ("e2m1", 2)]
)
def test_stochastic_rounding_of_four_has_no_bias(name, one):
    step = 2.0 ** -int(name[-1])
    width, result = (4, "h") if name == "e2m1" else (8, "d")
    shares = [0.125, 0.25, 0.75, 0]
    values = ", ".join(
        f"0f{torch.tensor(1 + share * step).view(torch.int32):08x}" for share in shares
    )
    statements = (
        f"cvt.rs.satfinite.{name}x4.f32 {result}, {{{values}}}, a;"
        + "cvt.u32.u16 d, h;" * (width == 4)
    )
    got = each(statements, HALVES << 16 | HALVES * 40503 & 0xFFFF)
    for place, share in enumerate(shares):
        steps = (got >> width * (3 - place) & 2**width - 1) - one
        assert set(steps.tolist()) <= {0, 1} and steps.float().mean() == pytest.approx(
            share, abs=0.005
        )


def operands():
    generator = torch.Generator().manual_seed(0)
    edges = torch.tensor([0.0, -0.0, 1e-40, -1e-40, torch.inf, -torch.inf, torch.nan, 3e38])
    values = torch.cat([edges, torch.randn(8, generator=generator)])
    return values[torch.randint(16, (4, 8192), generator=generator)]


def pair_and_single(name):
    last = ("z", "c") if name.startswith("fma") else ()
    pairs = "mov.b64 x, {e, a}; mov.b64 y, {e, b}; mov.b64 z, {e, c};"
    return (
        f"{pairs} {name}.f32x2 {', '.join(['x', 'x', 'y', *last[:1]])}; mov.b64 {{e, d}}, x;",
        f"{name}.f32 {', '.join(['d', 'a', 'b', *last[1:]])};",
    )


def three_and_two(name, magnitudes):
    start = "".join(f"and.b32 {x}, {x}, 0x7fffffff;" for x in "abc") * magnitudes
    return (
        f"{name}{'.abs' * magnitudes}.f32 d, a, b, c;",
        f"{start} {name}.f32 d, a, b; {name}.f32 d, d, c;",
    )


def redux_and_shuffles(name, magnitudes):
    steps = (f"shfl.sync.bfly.b32 b, d, {1 << i}, 31, -1; {name}.f32 d, d, b;" for i in range(5))
    start = f"and.b32 d, a, {0x7FFFFFFF if magnitudes else -1};"
    return f"redux.sync.{name}{'.abs' * magnitudes}.f32 d, a, -1;", start + "".join(steps)


def mixed_and_widened(name, half):
    split = "mov.b32 {_, h}, a; mov.b32 {_, k}, b;"
    narrow, wide = ("h, k", "a, b") if name.startswith("fma") else ("h", "a")
    widen = f"cvt.f32.{half} a, h; cvt.f32.{half} b, k;"
    return f"{split} {name}.f32.{half} d, {narrow}, c;", f"{split} {widen} {name}.f32 d, {wide}, c;"


ROUNDED = [
    f"{name}.{way}" for name in ("add", "sub", "mul", "fma") for way in ("rn", "rz", "rm", "rp")
]
EXTREMES = [
    (f"{name}{nan}", size) for name in ("min", "max") for nan in ("", ".NaN") for size in (0, 1)
]
SAME = [pair_and_single(name + flush) for name in ROUNDED for flush in ("", ".ftz")]
SAME += [make(*extreme) for make in (three_and_two, redux_and_shuffles) for extreme in EXTREMES]
SAME += [three_and_two("max.ftz", 0)]
SAME += [
    mixed_and_widened(name, half)
    for name in ROUNDED
    if "mul" not in name
    for half in ("f16", "bf16")
]


def test_new_arithmetic_equals_the_older_forms_that_a_gpu_has_confirmed():
    given = operands()
    assert [new for new, old in SAME if not torch.equal(each(new, *given), each(old, *given))] == []

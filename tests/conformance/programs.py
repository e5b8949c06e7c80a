"""A form's kernel, its operands and its results' digest. Stored answers depend on all three."""

import functools
import hashlib
import random
import struct

from forms import ampere_forms, width
from hopper_forms import hopper_forms

THREADS = 1024
SAMPLED = 11
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "tf32": (8, 23), "f64": (11, 52)}


def all_forms():
    return {form.name: form for form in ampere_forms() + hopper_forms()}


def ptx(form):
    target = "sm_89" if "m3x2" in form.name or "m2x2" in form.name else "sm_80"
    newer = form.name.startswith("sm_90a:")
    loads = "".join(
        f"ld.global.b64 {r}64, [operands+{8 * i}]; cvt.u32.u64 {r}32, {r}64;"
        f"cvt.u16.u64 {r}16, {r}64; setp.ne.u32 {r}p, {r}32, 0;"
        for i, r in enumerate("abc")
    )
    w = width(form.result)
    widen = {"p": "selp.u64 d64, 1, 0, dp;", 64: ""}.get(w, f"cvt.u64.u{w} d64, d{w};")
    return f""".version {8.7 if newer else 8.1}
.target {"sm_90a" if newer else target}
.address_size 64
.visible .entry test(.param .u64 first, .param .u64 second) .maxntid {THREADS} {{
  .reg .pred ap, bp, cp, dp; .reg .b16 a16, b16, c16, d16; .reg .b32 a32, b32, c32, d32, own, w<8>;
  .reg .b64 a64, b64, c64, d64, operands, result;
  .shared .align 1024 .b8 rows[{16 * THREADS}];
  ld.param.u64 operands, [first]; ld.param.u64 result, [second]; mov.u32 w0, %tid.x;
  mad.wide.u32 operands, w0, 32, operands; mad.wide.u32 result, w0, 8, result;
  mov.u32 own, rows; mad.lo.u32 own, w0, 16, own; mov.u32 d32, 0;
  {loads}
  {form.code}
  {widen} st.global.b64 [result], d64;
  ret;
}}
"""


def _float_edges(exponent_bits, fraction_bits):
    one, bias = 1 << fraction_bits, (1 << exponent_bits - 1) - 1
    infinity, unit = (2 * bias + 1) * one, bias * one
    positive = [
        0,
        1,
        one - 1,
        one,
        unit - one,
        unit,
        unit + 1,
        unit + one // 2,
        unit + one + one // 4,
    ]
    positive += [infinity - 1, infinity, infinity + one // 2]
    return positive + [bits | 1 << exponent_bits + fraction_bits for bits in positive]


def _draw(kind, rng, edge):
    """`edge` is the number of an edge value, or None for a random one."""
    if kind == "random":
        return rng.getrandbits(64)
    if kind.startswith("finite "):
        return _draw(kind.removeprefix("finite "), rng, None)
    moderate, kind = kind.startswith("moderate "), kind.removeprefix("moderate ")
    if kind[:-2] in FORMATS and kind.endswith("x2"):
        half = "moderate " * moderate + kind[:-2]
        return _draw(half, rng, edge) | _draw(half, rng, None) << 16
    if kind in FORMATS:
        exponent_bits, fraction_bits = FORMATS[kind]
        if edge is not None and not moderate:
            return _float_edges(exponent_bits, fraction_bits)[edge]
        bias = (1 << exponent_bits - 1) - 1
        reach = 2 if moderate else min([3, 17, 66, 160, bias][rng.getrandbits(16) % 5], bias)
        exponent = bias - reach + rng.getrandbits(16) % (2 * reach + 1)
        cut = rng.getrandbits(16) % fraction_bits * rng.getrandbits(1)  # makes ties
        fraction = rng.getrandbits(fraction_bits) >> cut << cut
        return (rng.getrandbits(1) << exponent_bits | exponent) << fraction_bits | fraction
    if kind == "pred":
        return rng.getrandbits(1) if edge is None else edge % 2
    if kind == "shift":
        return (
            rng.getrandbits(6)
            if edge is None
            else [*range(0, 72, 8), 1, 7, 15, 31, 33, 63, 65, 255][edge % 17]
        )
    bits = width(kind)
    if edge is None:
        return rng.getrandbits(bits) >> rng.getrandbits(16) % bits * rng.getrandbits(1)
    edges = [
        0,
        1,
        2,
        127,
        128,
        255,
        1 << 15,
        1 << 23,
        (1 << 24) + 1,
        1 << 31,
        (1 << bits - 1) - 1,
        1 << bits - 1,
    ]
    return (edges[edge // 2] if edge % 2 else ~edges[edge // 2]) % (1 << bits)


@functools.cache
def operands(sources):
    """For each thread, four numbers: every pair of 24 edge values first, and then random ones."""
    rng = random.Random(1)
    rows = []
    for thread in range(THREADS):
        edges = (
            [thread % 24, thread // 24, thread * 7 // 5 % 24] if thread < 24 * 24 else [None] * 3
        )
        if len(sources) == 1 and thread >= 64:
            edges = [None]
        rows.append(
            [
                *(_draw(kind, rng, edge) for kind, edge in zip(sources, edges, strict=False)),
                0,
                0,
                0,
            ][:4]
        )
    return rows


def operand_bytes(form):
    return struct.pack(
        f"<{4 * THREADS}Q", *(value for row in operands(form.sources) for value in row)
    )


def unpacked(results):
    return list(struct.unpack(f"<{THREADS}Q", results))


def number(bits, kind):
    if kind == "bf16":
        bits, kind = bits << 16, "f32"
    code = {"f16": "<e", "f32": "<f", "f64": "<d"}[kind]
    return struct.unpack(code, bits.to_bytes(8, "little")[: struct.calcsize(code)])[0]


def parts(bits, kind):
    """A floating result as numbers: one, or two for a pair."""
    if kind.endswith("x2"):
        return [number(bits >> shift & 0xFFFF, kind[:-2]) for shift in (0, 16)]
    return [number(bits, kind)]


def is_exact(form):
    floating_product = form.name.startswith("mma") and form.result != "s32"
    return not (floating_product or ".approx" in form.name or ".full" in form.name)


def digest(form, results):
    """Neither PTX nor IEEE 754 says which NaN a result is, so all count as one."""
    if form.result.removesuffix("x2") in FORMATS:
        kind = form.result.replace("tf32", "f32")
        results = [parts(bits, kind) for bits in results]
    return hashlib.sha256(repr(results).encode()).hexdigest()[:8]


def answer(form, results):
    """What is stored: a digest, or for an inexact form every 11th result."""
    return (
        digest(form, results)
        if is_exact(form)
        else " ".join(f"{bits:x}" for bits in results[::SAMPLED])
    )

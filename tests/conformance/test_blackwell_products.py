"""tcgen05.mma, and sm_120's mma on narrow floats, against MMA-Sim."""

import emulated
import pytest
import tensor_memory
import torch
from test_products import DTYPES, draw, held_left, held_sums

NARROW = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]
CODES = {"f16": 0, "bf16": 1, "tf32": 2, "e4m3": 0, "e5m2": 1, "e2m3": 3, "e3m2": 4, "e2m1": 5}
BITS = {"e2m3": 6, "e3m2": 6, "e2m1": 4}
# The kind, the types of D, A and B, and the scales' block and type.
PLAIN = [("f16", "f32", "f16", "f16"), ("f16", "f16", "f16", "f16"), ("f16", "f32", "bf16", "bf16")]
PLAIN += [("tf32", "f32", "tf32", "tf32")]
MIXED = [("f8f6f4", d, a, b) for d in ("f32", "f16") for a in NARROW for b in NARROW]
SCALED = [("mxf8f6f4", "f32", a, b, 32, "ue8m0") for a in NARROW for b in NARROW]
SCALED += [("mxf4", "f32", "e2m1", "e2m1", 32, "ue8m0")]
SCALED += [
    ("mxf4nvf4", "f32", "e2m1", "e2m1", *s) for s in ((32, "ue8m0"), (16, "ue8m0"), (16, "ue4m3"))
]
SPREADS = (None, 0, 3, 12, 70)  # with None, all factors are large and of one sign


class Operands:
    def __init__(self, form, rows, columns, spread, generator):
        self.kind, d, a, b, *scaling = form
        self.spread, self.generator = spread, generator
        self.is_fp4 = self.kind.startswith("mxf4")
        self.a, self.b = self.factors(rows, a), self.factors(columns, b)
        self.c = draw((rows, columns), DTYPES[d], 2 * (spread or 0), generator)
        self.depth = 64 if self.is_fp4 else self.a.shape[1]
        self.scales = [self.draw_scales(n, *scaling) for n in (rows, columns) if scaling]

    def codes(self, low, high, *shape):
        return torch.randint(low, high, shape, generator=self.generator).to(torch.uint8)

    def factors(self, rows, name):
        if self.is_fp4:
            return self.codes(0, 256, rows, 32) * (self.codes(0, 8, rows, 4) > 0).repeat_interleave(
                8, 1
            )
        if name in BITS:
            largest = 2 ** (BITS[name] - 1) - 1
            low, high = (largest, largest + 1) if self.spread is None else (0, 2 * largest + 2)
            return self.codes(low, high, rows, 32) << 6 - BITS[name]
        shape = rows, 32 // DTYPES[name].itemsize
        if self.spread is None:
            return torch.full(shape, 1.75 if name == "e5m2" else 1.875).to(DTYPES[name])
        return draw(shape, DTYPES[name], self.spread, self.generator)

    def draw_scales(self, rows, block, name):
        count = self.depth // block
        if name == "ue4m3":
            return self.codes(0, 256 if self.spread == 70 else 127, rows, count).view(
                torch.float8_e4m3fn
            )
        reach = {None: 0, 70: 127}.get(self.spread, self.spread)
        codes = self.codes(127 - reach, 128 + reach, rows, count)
        codes[1, 0] = 255 if self.spread == 3 else codes[1, 0]
        return codes.view(torch.float8_e8m0fnu)

    def expected(self, product):
        scales = [self.scales[0], self.scales[1].T] if self.scales else []
        return product(self.a, self.b.T, self.c, *scales)

    def scale_words(self, side, first_byte):
        scales = self.scales[side].view(torch.uint8)
        words = self.codes(0, 256, len(scales), 4)
        words[:, first_byte : first_byte + scales.shape[1]] = scales
        return words.view(torch.int32)[:, 0]


def as_words(sums):
    return sums.view(torch.int32) if sums.itemsize == 4 else sums.view(torch.int16).int() & 0xFFFF


def in_tensor_memory(form, operands, left_from_lanes):
    """What one tcgen05.mma of 128 × 64 makes of them."""
    kind, d, a, b, *scaling = form
    shared, lanes = tensor_memory.empty()

    def stored(matrix, name):
        if operands.is_fp4 or name not in BITS:
            return matrix
        return tensor_memory.padded(matrix >> 6 - BITS[name], BITS[name])

    left = tensor_memory.place(shared[0], 0, stored(operands.a, a))
    right = tensor_memory.place(shared[0], 4096, stored(operands.b, b))
    lanes[0, :, :64] = as_words(operands.c)
    lanes[0, :, 64:72] = operands.a.view(torch.int32)
    types = (1, 1) if operands.is_fp4 else (CODES[a], CODES[b])
    shape = 128 >> 4 << 24 | 64 >> 3 << 17 | types[0] << 7 | types[1] << 10
    modifiers = more = ""
    if scaling:
        byte = 4 - operands.scales[0].shape[1]
        shape |= (scaling[1] == "ue8m0") << 23 | byte << 29
        lanes[0, :, 72:76] = operands.scale_words(0, byte).view(4, 32).T.repeat(4, 1)
        lanes[0, :, 76:78] = operands.scale_words(1, 0).view(2, 32).T.repeat(4, 1)
        modifiers, more = f".block_scale.block{scaling[0]}", "[base+72], [base+76],"
    else:
        shape |= (d == "f32") << 4
    statements = f"""add.u64 a, tile, {left}; add.u64 b, tile, {right};
      tcgen05.mma.cta_group::1.kind::{kind}{modifiers} [base],
        {"[base+64]" if left_from_lanes else "a"}, b, {shape}, {more} 1;"""
    return tensor_memory.run(statements, shared, lanes)[0, :, :64]


@pytest.mark.parametrize("form", PLAIN + MIXED + SCALED, ids=str)
def test_tcgen05_agrees_bit_for_bit(model, use_gpu, form):
    use_gpu("b200")
    kind, d, a, b, *scaling = form
    generator = torch.Generator().manual_seed(0)
    for turn, spread in enumerate(SPREADS):
        operands = Operands(form, 128, 64, spread, generator)
        name = f"m128n64k{operands.depth}.kind::{kind}"
        if scaling:
            name += f".block{scaling[0]}.f32.{a}.{b}.{scaling[1]}"
            product = model.TCGen05MMABlockScale("Blackwell", name)
        else:
            product = model.TCGen05MMA("Blackwell", f"{name}.{d}.{a}.{b}")
        got = in_tensor_memory(form, operands, left_from_lanes=turn % 2)
        assert torch.equal(got, as_words(operands.expected(product))), f"a spread of {spread}"


def in_registers(form, operands):
    """What one mma makes of them, as each lane holds it."""
    kind, d, a, b, *scaling = form
    given = torch.zeros(32, 16, dtype=torch.int32)
    given[:, :4] = held_left(operands.a)
    given[:, 4:6] = operands.b.view(torch.int32).view(8, 2, 4).permute(0, 2, 1).reshape(32, 2)
    given[:, 8 : 8 + operands.c.itemsize] = held_sums(operands.c)
    name, more = f"kind::{kind}.m16n8k{operands.depth}.row.col.{d}.{a}.{b}.{d}", ""
    if scaling:
        count = operands.scales[0].shape[1]
        given.view(8, 4, 16)[:, 2:, 6] = operands.scale_words(0, 4 - count).view(2, 8).T
        given.view(8, 4, 16)[:, 1, 7] = operands.scale_words(1, 0)
        name = f"block_scale.scale_vec::{count}X.{name}.{scaling[1]}"
        more = f", b2, {{{4 - count}, 1}}, b3, {{0, 1}}"
    sums = "{c0, c1}" if d == "f16" else "{c0, c1, c2, c3}"
    kernel = f""".version 9.1
        .target sm_120a
        .address_size 64
        .visible .entry test(.param .u64 given, .param .u64 made) {{
          .reg .b32 a<4>, b<4>, c<4>, t; .reg .b64 from, to;
          ld.param.u64 from, [given]; ld.param.u64 to, [made]; mov.u32 t, %tid.x;
          mad.wide.u32 from, t, 64, from; mad.wide.u32 to, t, 16, to;
          ld.global.v8.b32 {{a0, a1, a2, a3, b0, b1, b2, b3}}, [from];
          ld.global.v4.b32 {{c0, c1, c2, c3}}, [from+32];
          mma.sync.aligned.{name} {sums}, {{a0, a1, a2, a3}}, {{b0, b1}}, {sums}{more};
          st.global.v4.b32 [to], {{c0, c1, c2, c3}};
        }}"""
    made = emulated.launch(kernel, 32, given.numpy().tobytes(), 512)
    return torch.frombuffer(bytearray(made), dtype=torch.int32).view(32, 4)[
        :, : operands.c.itemsize
    ]


@pytest.mark.parametrize("form", MIXED + SCALED, ids=str)
def test_mma_on_the_rtx5090_agrees_bit_for_bit(model, use_gpu, form):
    use_gpu("rtx5090")
    kind, d, a, b, *scaling = form
    generator = torch.Generator().manual_seed(0)
    for spread in SPREADS:
        operands = Operands(form, 16, 8, spread, generator)
        name = f"m16n8k{operands.depth}.kind::{kind}"
        if scaling:
            name += f".block{scaling[0]}.f32.{a}.{b}.f32.{scaling[1]}"
            product = model.MMABlockScale("RTX Blackwell", name)
        else:
            product = model.MMA("RTX Blackwell", f"{name}.{d}.{a}.{b}.{d}")
        expected = held_sums(operands.expected(product))
        assert torch.equal(in_registers(form, operands), expected), f"a spread of {spread}"

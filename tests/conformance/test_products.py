"""The tensor cores of each emulated GPU against MMA-Sim, a model that was fitted to hardware."""

import emulated
import pytest
import torch
from fusecheck.toolchain import engines

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "tf32": torch.float32,
    "f32": torch.float32,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}
ARCHITECTURES = {"a100": "Ampere", "rtx4090": "Ada Lovelace", "h100": "Hopper"}
ARCHITECTURES |= {"b200": "Blackwell", "rtx5090": "RTX Blackwell"}
COMMON = ["f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16", "f32.tf32.tf32"]
FP8 = ["f32.e4m3.e4m3", "f32.e5m2.e4m3", "f16.e4m3.e5m2"]
PRODUCTS = [("mma", gpu, types) for gpu in ARCHITECTURES for types in COMMON]
PRODUCTS += [("mma", gpu, types) for gpu in ("rtx4090", "rtx5090") for types in FP8]
PRODUCTS += [("wgmma", "h100", types) for types in COMMON + FP8]


def draw(shape, dtype, spread, generator):
    """Finite values over 2^±spread, with some zeros."""
    exponents = torch.randint(-spread, spread + 1, shape, generator=generator)
    values = torch.randn(shape, generator=generator).double() * 2.0 ** exponents.double()
    values *= torch.rand(shape, generator=generator) > 0.1
    return values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)


def held_left(matrix):
    """Each thread's registers of A, or of 16-bit sums: rows 8 apart, then the next four words."""
    words = matrix.contiguous().view(torch.int32)
    return (
        words.view(-1, 2, 8, words.shape[1] // 4, 4).permute(0, 2, 4, 3, 1).flatten(0, 2).flatten(1)
    )


def held_sums(matrix):
    if matrix.dtype == torch.float16:
        return held_left(matrix)
    return matrix.view(torch.int32).view(-1, 2, 8, 4, 2).permute(0, 2, 3, 1, 4).reshape(-1, 4)


def kernel(family, types, depth):
    sums = "{c0, c1}" if types.startswith("f16") else "{c0, c1, c2, c3}"
    if family == "mma":
        name = f"mma.sync.aligned.m16n8k{depth}.row.col.{types}.{types[:3]}"
        product = f"{name} {sums}, {{a0, a1, a2, a3}}, {{b0, b1}}, {sums};"
    else:
        # B's two blocks of 8 × 16 bytes are 128 bytes apart, with no swizzle.
        product = f"""
          mov.u32 at, tile; mad.lo.u32 at, t, 4, at; setp.lt.u32 first, t, 32;
          @first st.shared.b32 [at], b0; @first st.shared.b32 [at+128], b1;
          fence.proxy.async; bar.sync 0;
          mov.u64 described, tile; shr.u64 described, described, 4;
          or.b64 described, described, {8 << 16};
          wgmma.fence.sync.aligned;
          wgmma.mma_async.sync.aligned.m64n8k{depth}.{types} {sums}, {{a0, a1, a2, a3}}, described,
            1, 1, 1{", 0" * (depth == 16)};
          wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
    return f""".version 8.7
        .target {"sm_90a" if family != "mma" else "sm_89" if depth == 32 else "sm_80"}
        .address_size 64
        .visible .entry test(.param .u64 given, .param .u64 made) {{
          .reg .b32 a<4>, b<2>, c<4>, t, at; .reg .b64 from, to, described; .reg .pred first;
          .shared .align 128 .b8 tile[256];
          ld.param.u64 from, [given]; ld.param.u64 to, [made]; mov.u32 t, %tid.x;
          mad.wide.u32 from, t, 48, from; mad.wide.u32 to, t, 16, to;
          ld.global.v4.b32 {{a0, a1, a2, a3}}, [from]; ld.global.v2.b32 {{b0, b1}}, [from+16];
          ld.global.v4.b32 {{c0, c1, c2, c3}}, [from+32];
          {product}
          st.global.v4.b32 [to], {{c0, c1, c2, c3}};
        }}"""


@pytest.mark.parametrize("family, gpu, types", PRODUCTS)
def test_products_agree_bit_for_bit(model, family, gpu, types):
    engines.engine("emulator").set_gpu(gpu)
    total, left, right = (DTYPES[name] for name in types.split("."))
    rows, depth = 16 if family == "mma" else 64, 32 // left.itemsize
    shape = f"m{rows}n8k{depth}.{types}"
    if family == "mma":
        expected = model.MMA(ARCHITECTURES[gpu], f"{shape}.{types[:3]}")
    else:
        expected = model.WGMMA(ARCHITECTURES[gpu], shape)
    generator = torch.Generator().manual_seed(0)
    for spread in (0, 1, 3, 6, 12, 25, 70) * 3:
        a, b = (
            draw((rows, depth), left, spread, generator),
            draw((8, depth), right, spread, generator),
        )
        c = draw((rows, 8), total, 2 * spread, generator)
        given = torch.zeros(2 * rows, 12, dtype=torch.int32)
        given[:, :4] = held_left(a)
        given[:32, 4:6] = b.view(torch.int32).view(8, 2, 4).permute(0, 2, 1).reshape(32, 2)
        given[:, 8 : 8 + total.itemsize] = held_sums(c)
        made = emulated.launch(
            kernel(family, types, depth), 2 * rows, given.numpy().tobytes(), 32 * rows
        )
        got = torch.frombuffer(bytearray(made), dtype=torch.int32).view(-1, 4)[:, : total.itemsize]
        assert torch.equal(got, held_sums(expected(a, b.T, c))), f"values within 2^±{spread}"

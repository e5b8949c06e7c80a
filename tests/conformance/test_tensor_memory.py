"""Where tcgen05 puts things, as the PTX manual and CuTe's copy traits have it."""

import pytest
import tensor_memory
import torch
from tensor_memory import empty, padded, place, run


@pytest.fixture(autouse=True)
def on_the_b200(use_gpu):
    use_gpu("b200")


# For each bit of a thread's number, and then of a register's: the lanes and columns that it adds.
SHAPES = {
    "32x32b.x4": ([(1, 0), (2, 0), (4, 0), (8, 0), (16, 0)], [(0, 1), (0, 2)]),
    "16x32bx2.x4": ([(1, 0), (2, 0), (4, 0), (8, 0), (0, 8)], [(0, 1), (0, 2)]),
    "16x64b.x4": ([(8, 0), (0, 1), (1, 0), (2, 0), (4, 0)], [(0, 2), (0, 4)]),
    "16x128b.x2": ([(0, 1), (0, 2), (1, 0), (2, 0), (4, 0)], [(8, 0), (0, 4)]),
    "16x256b.x2": ([(0, 2), (0, 4), (1, 0), (2, 0), (4, 0)], [(0, 1), (8, 0), (0, 8)]),
}


def offsets(steps):
    bits = torch.arange(2 ** len(steps))[:, None] >> torch.arange(len(steps)) & 1
    return bits @ torch.tensor(steps)


@pytest.mark.parametrize("packs", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_loads_and_stores_in_each_shape(shape, packs):
    threads, registers = map(offsets, SHAPES[shape])
    first = 0 if shape.startswith("32") else 16
    held = "{" + ", ".join(f"r{i}" for i in range(len(registers))) + "}"
    split = f", {16 if packs else 8}" * ("bx2" in shape)
    statements = f"""add.u32 at, own, {first << 16};
      tcgen05.ld.sync.aligned.{shape}{".pack::16b" * packs}.b32 {held}, [at+3]{split};
      tcgen05.st.sync.aligned.32x32b.x{len(registers)}.b32 [own+40], {held};
      tcgen05.st.sync.aligned.{shape}{".unpack::16b" * packs}.b32 [at+64]{split}, {held};"""
    shared, lanes = empty()
    [after] = run(statements, shared, lanes, by_all=True)

    places = (threads[:, None] + registers).repeat(4, 1, 1)
    lane = places[..., 0] + first + torch.arange(128)[:, None] // 32 * 32
    column = places[..., 1] * (2 if packs else 1)
    expected = lanes[0].clone()
    loaded = expected[lane, 3 + column]
    if packs:
        loaded |= expected[lane, 4 + column] << 16
        expected[lane, 65 + column] = expected[lane, 4 + column]
    expected[lane, 64 + column] = expected[lane, 3 + column]
    expected[:, 40 : 40 + len(registers)] = loaded
    assert torch.equal(after, expected)


LANE = torch.arange(128)
COPIES = {
    "128x256b": (LANE, LANE, 8),
    "128x128b": (LANE, LANE, 4),
    "64x128b.warpx2::02_13": (LANE, LANE % 64, 4),
    "64x128b.warpx2::01_23": (LANE, LANE // 64 * 32 + LANE % 32, 4),
    "32x128b.warpx4": (LANE, LANE % 32, 4),
    "4x256b": (LANE[::32], LANE[:4], 8),
}


@pytest.mark.parametrize("blocks", [1, 2])
@pytest.mark.parametrize(
    "shape, bits", [*((s, 8) for s in COPIES), ("128x256b", 4), ("128x128b", 6)]
)
def test_copies(shape, bits, blocks):
    lane, row, columns = COPIES[shape]
    shared, lanes = empty(blocks)
    codes = torch.randint(2**bits, (blocks, 128, 32), generator=torch.Generator().manual_seed(0))
    for block in range(blocks):
        described = place(shared[block], 1024, padded(codes[block], bits))
    formats = {8: "", 6: ".b8x16.b6x16_p32", 4: ".b8x16.b4x16_p64"}[bits]
    copy = f"tcgen05.cp.cta_group::{blocks}.{shape}{formats} [base+8], a;"
    after = run(f"add.u64 a, tile, {described}; {copy}", shared, lanes)
    words = (codes << 2 * (bits == 4)).to(torch.uint8).view(torch.int32)
    lanes[:, lane, 8 : 8 + columns] = words[:, row, :columns]
    assert torch.equal(after, lanes)


def test_a_shift_moves_one_warp_s_lanes():
    shared, lanes = empty()
    after = run(f"tcgen05.shift.cta_group::1.down [base+{(32 << 16) + 8}];", shared, lanes)
    lanes[0, 32:63, 8:16] = lanes[0, 33:64, 8:16].clone()
    assert torch.equal(after, lanes)


def integer_product(rows, columns, blocks, modifiers="", more="", address="base"):
    """The lanes before and after, and the product that was added."""
    generator = torch.Generator().manual_seed(0)
    a = torch.randint(-128, 128, (rows, 32), generator=generator)
    b = torch.randint(256, (columns, 32), generator=generator)
    shared, lanes = empty(blocks)
    for block in range(blocks):
        left = place(shared[block], 0, a.to(torch.int8).chunk(blocks)[block])
        right = place(shared[block], 4096, b.to(torch.uint8).chunk(blocks)[block])
    shape = rows >> 4 << 24 | columns >> 3 << 17 | 1 << 7 | 2 << 4
    statements = f"""add.u64 a, tile, {left}; add.u64 b, tile, {right};
      tcgen05.mma{modifiers}.cta_group::{blocks}.kind::i8 [{address}], a, b, {shape}, {more} 1;"""
    return lanes, run(statements, shared, lanes), (a @ b.T).int()


@pytest.mark.parametrize(
    "rows, blocks, modifiers",
    [(128, 1, ""), (256, 2, ""), (128, 2, ""), (64, 1, ".ws"), (32, 1, ".ws")],
)
def test_fewer_rows_than_lanes_repeat_for_further_columns(rows, blocks, modifiers):
    lanes, after, product = integer_product(rows, 64, blocks, modifiers)
    repeats = 128 * blocks // rows
    for block, own in enumerate(product.chunk(blocks)):
        lanes[block, :, : 64 // repeats] += torch.cat(own.chunk(repeats, 1))
    assert torch.equal(after, lanes)


@pytest.mark.parametrize("first", [0, 16])
def test_64_rows_take_half_of_each_warp_s_lanes(first):
    lanes, after, product = integer_product(64, 24, 1, address=f"base+{first << 16}")
    lanes.view(4, 32, -1)[:, first : first + 16, :24] += product.view(4, 16, 24)
    assert torch.equal(after, lanes)


def test_masked_lanes_keep_their_sums():
    lanes, after, product = integer_product(128, 16, 1, more="{5, 0, 0xffff0000, 0},")
    product[[0, 2, *range(80, 96)]] = 0
    lanes[0, :, :16] += product
    assert torch.equal(after, lanes)


def test_a_shape_that_the_manual_lacks_is_a_fault():
    assert "a shape of 96 by 16, which it cannot" in integer_product(96, 16, 1)[1]
    beyond = f"base+{tensor_memory.COLUMNS - 8}"
    assert "which is not allocated" in integer_product(128, 16, 1, address=beyond)[1]

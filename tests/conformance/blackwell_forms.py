"""Statements that are new with Blackwell, valid or not. `ptx` declares their registers."""

from itertools import product

NARROW = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]


def ptx(target, statements):
    """Each statement is on the line of its number plus FIRST_LINE, in a kernel of its own."""
    registers = (
        ".reg .b32 r<130>; .reg .b64 d<4>; .reg .b16 h; .reg .b8 n; .reg .pred p; .reg .b128 q;"
    )
    kernels = (
        f".entry test{number or ''}(.param .u64 a, .param .u64 b) {{ {registers} {statement}; }}"
        for number, statement in enumerate(statements)
    )
    return "\n".join([".version 9.0", f".target {target}", ".address_size 64", *kernels, ""])


FIRST_LINE = 4


def held(count):
    return "{" + ", ".join(f"r{i}" for i in range(count)) + "}"


def numbers():
    for name, more in product(("add", "sub", "mul", "div"), (".rn", ".rz.ftz", ".rn.sat")):
        yield f"{name}{more}.f32x2 d0, d1, d2"
    yield from (
        "fma.rn.f32x2 d0, d1, d2, d3",
        "add.f32.f16 r0, h, r1",
        "fma.rz.sat.f32.bf16 r0, h, h, r1",
    )
    for name, more in product(("min", "max"), ("", ".NaN", ".abs", ".abs.NaN")):
        yield f"{name}{more}.f32 r0, r1, r2, r3"
        yield f"redux.sync.{name}{more}.f32 r0, r1, -1"
    for name, relu in product(NARROW, ("", ".relu")):
        pair, four = ("n", "h") if name == "e2m1" else ("h", "r0")
        yield f"cvt.rn.satfinite{relu}.{name}x2.f32 {pair}, r0, r1"
        yield f"cvt.rn{relu}.f16x2.{name}x2 r0, {pair}"
        yield f"cvt.rs{relu}.satfinite.{name}x4.f32 {four}, {held(4)}, r4"
    for way, limit in product(("rz", "rp", "rn"), ("", ".satfinite")):
        yield f"cvt.{way}{limit}.ue8m0x2.f32 h, r0, r1"
        yield f"cvt.{way}{limit}.tf32.f32 r0, r1"
    yield from ("cvt.rp.ue8m0x2.bf16x2 h, r0", "cvt.rn.bf16x2.ue8m0x2 r0, h")
    yield from (f"cvt.rs.relu.satfinite.{name}x2.f32 r0, r1, r2, r3" for name in ("f16", "bf16"))


def moves():
    yield from (f"ld.global.v8.f32 {held(8)}, [d0]", "st.global.v4.b64 [d0], {d0, d1, d2, d3}")
    yield from (
        "ld.shared.b128 q, [r0]",
        "mov.b128 q, {d0, d1}",
        "st.bulk.weak.shared::cta [r0], 64, 0",
    )
    for count in (1, 2, 4):
        yield f"stmatrix.sync.aligned.m16n8.x{count}.trans.shared.b8 [r0], {held(count)}"
        for name in ("b8", "b8x16.b4x16_p64", "b8x16.b6x16_p32"):
            yield f"ldmatrix.sync.aligned.m8n16.x{count}.shared.{name} {held(count)}, [r0]"
            turned = f"ldmatrix.sync.aligned.m16n16.x{count}.trans.shared.{name}"
            yield f"{turned} {held(2 * count)}, [r0]"
    signalled = "mbarrier::complete_tx::bytes"
    for to, group in product(("cta", "cluster"), (1, 2)):
        load = f"cp.async.bulk.tensor.2d.shared::{to}.global"
        yield f"{load}.{signalled}.cta_group::{group} [r0], [d0, {held(2)}], [r1]"
        yield f"{load}.tile::gather4.{signalled} [r0], [d0, {held(5)}], [r{group}]"
    store = "cp.async.bulk.tensor.2d.global.shared::cta"
    yield f"{store}.tile::scatter4.bulk_group [d0, {held(5)}], [r0]"
    yield "tensormap.replace.tile.swizzle_atomicity.shared::cta.b1024.b32 [r0], 1"
    for more in ("", ".multicast::cluster::all"):
        yield f"clusterlaunchcontrol.try_cancel.async.shared::cta.{signalled}{more}.b128 [r0], [r1]"
    yield "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, q"
    yield "clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {r0, r1, r2, _}, q"
    yield "clusterlaunchcontrol.query_cancel.get_first_ctaid::y.b32.b128 r0, q"
    yield from ("wgmma.fence.sync.aligned", "setmaxnreg.dec.sync.aligned.u32 32")


def warp_products():
    matrices = f"{held(4)}, {held(4)}, {held(2)}, {held(4)}"
    for name, kind in product(NARROW, ("", ".kind::f8f6f4")):
        yield f"mma.sync.aligned.m16n8k32.row.col{kind}.f32.{name}.e4m3.f32 {matrices}"
    kinds = (("mxf8f6f4", 32), ("mxf4", 64), ("mxf4nvf4", 64))
    sizes = ("", ".scale_vec::1X", ".scale_vec::2X", ".scale_vec::4X")
    for (kind, depth), size, scale in product(kinds, sizes, ("ue8m0", "ue4m3")):
        name = f"mma.sync.aligned.m16n8k{depth}.row.col.kind::{kind}.block_scale{size}"
        yield f"{name}.f32.e2m1.e2m1.f32.{scale} {matrices}, r8, {{0, 1}}, r9, {{0, 3}}"


def transfers():
    shapes = {"32x32b": 1, "16x32bx2": 1, "16x64b": 1, "16x128b": 2, "16x256b": 4}
    for (shape, each), count, packs in product(shapes.items(), (1, 2, 32), (0, 1)):
        split, registers = ", 4" * ("x2" in shape[-2:]), held(each * count)
        name = f"sync.aligned.{shape}.x{count}"
        yield f"tcgen05.ld.{name}{'.pack::16b' * packs}.b32 {registers}, [r0]{split}"
        yield f"tcgen05.st.{name}{'.unpack::16b' * packs}.b32 [r0]{split}, {registers}"
    yield "tcgen05.ld.red.sync.aligned.32x32b.x2.max.u32 {r0, r1}, r2, [r3]"
    yield from ("tcgen05.wait::ld.sync.aligned", "tcgen05.wait::st.sync.aligned")
    yield from ("tcgen05.fence::before_thread_sync", "tcgen05.fence::after_thread_sync")


def for_group(blocks):
    group = f"cta_group::{blocks}"
    yield f"tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [r0], 32"
    yield f"tcgen05.dealloc.{group}.sync.aligned.b32 r0, 32"
    yield f"tcgen05.relinquish_alloc_permit.{group}.sync.aligned"
    commit = f"tcgen05.commit.{group}.mbarrier::arrive::one"
    yield f"{commit}.b64 [d0]"
    yield f"{commit}.shared::cluster.multicast::cluster.b64 [r0], h"
    yield f"tcgen05.shift.{group}.down [r0]"
    shapes = ("128x256b", "4x256b", "128x128b", "64x128b", "32x128b")
    spreads = ("", ".warpx2::02_13", ".warpx2::01_23", ".warpx4")
    for shape, spread, formats in product(shapes, spreads, ("", ".b8x16.b6x16_p32")):
        yield f"tcgen05.cp.{group}.{shape}{spread}{formats} [r0], d0"
    for kind, left in product(("f16", "tf32", "f8f6f4", "i8"), ("d0", "[r1]")):
        name, operands = f"{group}.kind::{kind}", f"[r0], {left}, d1, r2"
        # ptxas lets integer sums be scaled, but the manual gives that no meaning.
        for more in ("p", f"{held(4 * blocks)}, p", *["p, 3"] * (kind != "i8")):
            yield f"tcgen05.mma.{name} {operands}, {more}"
        yield from (
            f"tcgen05.mma.{name}.{more} {operands}, p" for more in ("ashift", "collector::a::fill")
        )
        yield f"tcgen05.mma.ws.{name}.collector::b1::use {operands}, p, d2"
    sizes = ("", ".scale_vec::1X", ".scale_vec::2X", ".scale_vec::4X", ".block16", ".block32")
    for kind, size in product(("mxf8f6f4", "mxf4", "mxf4nvf4"), sizes):
        yield f"tcgen05.mma.{group}.kind::{kind}.block_scale{size} [r0], d0, d1, r2, [r3], [r4], p"


def all_forms():
    parts = numbers(), moves(), warp_products(), transfers(), for_group(1), for_group(2)
    return [form for part in parts for form in part]

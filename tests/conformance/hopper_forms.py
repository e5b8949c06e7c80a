"""The forms that PTX has from sm_86 to sm_90 on. Their names start with the architecture."""

import dataclasses
import math
from itertools import product

from forms import FULL, HALVES, Form, plain

# Masks that keep the numbers of each type finite, and leave the rest of their range.
FINITE = {"e4m3": 0xFEFEFEFE, "e5m2": 0xFBFBFBFB, "s8": 0xFFFFFFFF, "u8": 0xFFFFFFFF}
# A block's rows hold the operands a and b of each thread, and d becomes a digest of its own row.
FILL_ROWS = "st.shared.v2.b64 [own], {a64, b64}; fence.proxy.async; bar.sync 0;"
READ_ROW = "ld.shared.v2.b64 {d64, a64}, [own]; mad.lo.u64 d64, d64, 77, a64;"
# Thread 0 is `lead`, and `bar` is an mbarrier for one arrival.
SET_UP = """.reg .pred lead, done; .reg .b64 state; .shared .align 8 .b64 bar;
    setp.eq.u32 lead, w0, 0; @lead mbarrier.init.shared.b64 [bar], 1;"""
AWAIT = "again: mbarrier.try_wait.parity.shared.b64 done, [bar], 0; @!done bra again;"
STORED = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0;"


def plain_forms():
    for name, t, nan in product(["min", "max"], ["f32", *HALVES], ["", ".NaN"]):
        yield (plain(f"{name}{nan}.xorsign.abs.{t}", t, t, t))
    for name, t in product(["add", "sub", "mul"], ["bf16", "bf16x2"]):
        yield (plain(f"{name}.rn.{t}", t, t, t))
    for name in ["add.s16x2", "min.u16x2", "max.s16x2", "min.relu.s16x2", "max.relu.s32"]:
        yield (plain(name, "b32", "b32", "b32"))
    yield (Form("elect.sync", f"elect.sync d32|dp, {FULL};", "b32", ("b32",)))
    for count, transposed in product([1, 2, 4], ["", ".trans"]):
        held = ", ".join(["a32", "b32", "c32", "w0"][:count])
        name = f"stmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16"
        code = f"st.shared.b64 [own], 0; bar.warp.sync {FULL}; {name} [own], {{{held}}};"
        code += f"bar.warp.sync {FULL}; ld.shared.b64 d64, [own];"
        yield (Form(name, code, "b64", ("b32", "b32", "b32")))
    sums, others = "{w0, w1, w2, w3}", "shfl.sync.bfly.b32 w4, a32, 5, 31, -1;"
    for t, result in product(["e4m3", "e5m2"], ["w0", "w3"]):
        name = f"mma.sync.aligned.m16n8k32.row.col.f32.{t}.{t}.f32"
        # The mask keeps each byte finite.
        code = "and.b32 a32, a32, 0xb7b7b7b7; and.b32 b32, b32, 0xb7b7b7b7;"
        code += (
            f"{others} {name} {sums}, {{a32, w4, b32, a32}}, {{b32, w4}}, {{c32, c32, c32, c32}};"
        )
        code += f"mov.b32 d32, {result};"
        yield (Form(f"{name},{result}", code, "f32", ("b32", "b32", "moderate f32")))
    for (t, depth), mode in product(
        {"f16": 16, "bf16": 16, "tf32": 8, "e4m3": 32}.items(), range(4)
    ):
        name = f"wgmma.mma_async.sync.aligned.m64n8k{depth}.f32.{t}.{t}"
        for turned in range(1 + (depth == 16)):
            # Both operands are the first rows, whose blocks start 128 and 1,024 bytes apart.
            layout = mode << 62 | 64 << 32 | 8 << 16
            code = f"""and.b64 a64, a64, 0xb7b7b7b7b7b7b7b7; and.b64 b64, b64, 0xb7b7b7b7b7b7b7b7;
                st.shared.v2.b64 [own], {{a64, b64}}; fence.proxy.async; bar.sync 0;
                mov.u64 d64, rows; shr.u64 d64, d64, 4; or.b64 d64, d64, {layout:#x};
                wgmma.fence.sync.aligned;
                {name} {sums}, d64, d64, 0, 1, -1{f", {turned}, {turned}" * (depth == 16)};
                wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
                mov.b32 d32, w3;"""
            yield (Form(f"{name},{mode},{turned}", code, "f32", ("b64", "b64")))


def words(kind):
    """The kind of operand that fills a register of this type, with any finite values."""
    return {"f16": "finite f16x2", "bf16": "finite bf16x2", "tf32": "finite f32"}.get(
        kind, "random"
    )


def product_forms():
    """Operands and sums over their whole range, with A in registers. d digests all the sums."""
    types = [("f32", t, t) for t in ("f16", "bf16", "tf32")] + [("f16", "f16", "f16")]
    types += [
        (total, a, b) for total in ("f32", "f16") for a, b in product(*[["e4m3", "e5m2"]] * 2)
    ]
    types += [("s32", a, b) for a, b in product(*[["s8", "u8"]] * 2)]
    for (total, a, b), family, small in product(types, ("mma", "wgmma"), (False, True)):
        depth = {"f16": 16, "bf16": 16, "tf32": 8}.get(a, 32)
        sums = ["w0", "w1", "w2", "w3"][: 2 if total == "f16" else 4]
        kinds = [words(a), words(b), words({"f32": "tf32"}.get(total, total))]
        code = ""
        if small:  # nothing overflows, and the terms are close enough to cancel
            kinds = [kind.replace("finite", "moderate") for kind in kinds]
        for register, kind in zip("ab", (a, b), strict=True):
            mask = FINITE.get(kind, -1) & (0xBFBFBFBF if small else 0xFFFFFFFF)
            code += f"and.b32 {register}32, {register}32, {mask:#x};"
        for i, register in enumerate("aabc"):
            code += f"shfl.sync.bfly.b32 w{4 + i}, {register}32, {5 + 6 * i}, 31, {FULL};"
        code += "mov.b32 w0, c32; mov.b32 w1, w7; mov.b32 w2, w7; mov.b32 w3, c32;"
        held = "{" + ", ".join(sums) + "}"
        left = "{a32, w4, w5, a32}"
        if family == "mma":
            name = f"mma.sync.aligned.m16n8k{depth}.row.col.{total}.{a}.{b}.{total}"
            code += f"{name} {held}, {left}, {{b32, w6}}, {held};"
        else:
            name = f"wgmma.mma_async.sync.aligned.m64n8k{depth}.{total}.{a}.{b}"
            signs = "" if total == "s32" else ", 1, 1" + ", 0" * (depth == 16)
            code += f"""st.shared.v4.b32 [own], {{b32, w6, w6, b32}}; fence.proxy.async; bar.sync 0;
                mov.u64 d64, rows; shr.u64 d64, d64, 4; or.b64 d64, d64, {8 << 16};
                wgmma.fence.sync.aligned; {name} {held}, {left}, d64, 1{signs};
                wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
        result = {"f16": "f16x2"}.get(total, total)
        for register in (sums[0], sums[-1]):
            label = f"{name},{'moderate' if small else 'finite'},{register}"
            yield Form(label, f"{code} mov.b32 d32, {register};", result, tuple(kinds))


def descriptor_forms():
    """Products of 64 × 32 from shared memory, in each swizzle, with each side in either order."""
    sums = [f"s{i}" for i in range(16)]
    name = "wgmma.mma_async.sync.aligned.m64n32k32.s32.s8.s8"
    products = [(name, "", "")]
    name = "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16"
    products += [(name, ", -1, 1", f", {a}, {b}") for a, b in product((0, 1), (0, 1))]
    for (name, signs, turns), mode in product(products, range(4)):
        layout = mode << 62 | 64 << 32 | 128 << 16
        code = f""".reg .b32 s<16>;
            and.b64 a64, a64, 0xb7b7b7b7b7b7b7b7; and.b64 b64, b64, 0xb7b7b7b7b7b7b7b7; {FILL_ROWS}
            mov.u64 d64, rows; shr.u64 d64, d64, 4; or.b64 d64, d64, {layout:#x};
            add.u64 c64, d64, 256; wgmma.fence.sync.aligned;
            {name} {{{", ".join(sums)}}}, d64, c64, 0{signs}{turns};
            wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
        code += "".join(f"mad.lo.u32 d32, d32, 77, {each};" for each in sums)
        yield Form(f"{name},{mode}{turns.replace(' ', '')}", code, "b32", ("random", "random"))


def barrier_forms():
    """Each thread has an mbarrier of its own, and d says after which steps its phase was over."""
    steps = {
        "arrive": ["arrive.shared.b64 state, [own]"] * 3,
        "arrive,2": ["arrive.shared.b64 state, [own], 2", "arrive.shared.b64 state, [own]"],
        "arrive_drop": ["arrive_drop.shared.b64 state, [own]"] + ["arrive.shared.b64 _, [own]"] * 4,
        "expect_tx": ["arrive.expect_tx.shared.b64 state, [own], 48"]
        + ["arrive.shared.b64 _, [own], 2", "expect_tx.shared.b64 [own], 16"]
        + ["complete_tx.shared.b64 [own], 32"] * 2,
    }
    tests = ["test_wait.shared.b64 dp, [own], state", "test_wait.parity.shared.b64 dp, [own], 0"]
    for (name, actions), test in product(steps.items(), tests):
        code = ".reg .b64 state; mbarrier.init.shared.b64 [own], 3;"
        for action in actions[: 3 if "state" in test and "drop" in name else None]:
            code += (
                f"mbarrier.{action}; mbarrier.{test}; shl.b32 d32, d32, 1; @dp or.b32 d32, d32, 1;"
            )
        yield Form(f"mbarrier.{name},{test.split('.shared')[0]}", code, "b32", ("b32",))


def bulk_forms():
    loaded = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
    code = f"""{SET_UP} {FILL_ROWS} @lead mbarrier.arrive.expect_tx.shared.b64 _, [bar], 4112;
        @lead {loaded} [own+32], [operands+48], 4112, [bar]; {AWAIT} {READ_ROW}"""
    yield Form("cp.async.bulk,load", code, "b64", ("b64", "b64"))
    updates = [f"{op}.{t}" for op in ("add", "min", "max") for t in ("u32", "s32", "u64")]
    updates += [
        "min.s64",
        "inc.u32",
        "dec.u32",
        "and.b32",
        "or.b64",
        "xor.b32",
        "add.f32",
        "add.f64",
    ]
    updates += [f"{op}.{t}" for op in ("add.noftz", "min", "max") for t in ("f16", "bf16")]
    for update in updates:
        t = update.rpartition(".")[2]
        kind = t + "x2" * t.endswith("16")
        w = 64 if t.endswith("64") else 32
        code = f"""{SET_UP} mov.u32 w1, rows; mad.lo.u32 w1, w0, 8, w1; st.shared.b64 [w1], b64;
            st.global.b64 [result], a64; fence.proxy.async; bar.sync 0;
            @lead cp.reduce.async.bulk.global.shared::cta.bulk_group.{update} [result], [w1], 8192;
            {STORED} ld.volatile.global.b{w} d{w}, [result];"""
        yield Form(f"cp.reduce.async.bulk.{update}", code, kind, (kind, kind))
    for update in ("add.v2.f32", "add.noftz.v2.f16x2", "max.noftz.v2.bf16x2", "min.noftz.v2.f16x2"):
        kind = update.rpartition(".")[2]
        code = f"""st.global.v2.b32 [result], {{a32, b32}};
            red.global.{update} [result], {{b32, c32}}; ld.volatile.global.b32 d32, [result+4];"""
        yield Form(f"red.{update}", code, kind, (kind, kind, kind))


def tensor_map(sizes, box, swizzle, element, nan):
    """Thread 0 describes the first operands, and puts the map among the last ones as `map`."""
    fields = ["global_address.shared::cta.b1024.b64 [draft], operands"]
    words = {"rank": len(sizes) - 1, "elemtype": element, "interleave_layout": 0}
    words |= {"swizzle_mode": swizzle, "fill_mode": nan}
    fields += [f"{name}.shared::cta.b1024.b32 [draft], {value}" for name, value in words.items()]
    stride = 32
    for i, (size, length) in enumerate(zip(sizes, box, strict=True)):
        for name, value in (("box_dim", length), ("global_dim", size), ("element_stride", 1)):
            fields.append(f"{name}.shared::cta.b1024.b32 [draft], {i}, {value}")
        stride = 176 if i == 0 else stride * size
        if i + 1 < len(sizes):
            fields.append(f"global_stride.shared::cta.b1024.b64 [draft], {i}, {stride}")
    return f""".shared .align 128 .b8 draft[128]; .reg .b64 map; ld.param.u64 map, [first];
        add.u64 map, map, 32640; setp.lt.u32 ap, w0, 32;
        mov.u32 w1, draft; mad.lo.u32 w1, w0, 4, w1; @ap st.shared.b32 [w1], 0; bar.sync 0;
        {"".join(f"@lead tensormap.replace.tile.{field};" for field in fields)} bar.sync 0;
        @ap tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
          [map], [draft], 128;
        fence.proxy.tensormap::generic.acquire.gpu [map], 128; bar.sync 0;"""


def tensor_forms():
    """Boxes of 4-byte elements that hang over the tensor's ends."""
    shapes = {(40,): (), (40, 9): (12,), (40, 5, 3): (4, 3), (40, 3, 2, 3, 2): (2, 2, 3, 2)}
    u32, f32, tf32 = 2, 7, 11
    for (sizes, outer), swizzle in product(shapes.items(), range(4)):
        box, rank = (8 << max(swizzle - 1, 0), *outer), len(sizes)
        total = 4 * math.prod(box)
        corner = ", ".join(map(str, (36 if swizzle < 2 else 12, *[1] * len(outer))))
        for element, nan, at in [(u32, 0, corner), (f32, 1, corner.replace(", 1", ", -1", 1))]:
            name = (
                f"cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes"
            )
            code = f"""{SET_UP} {FILL_ROWS} {tensor_map(sizes, box, swizzle, element, nan)}
                @lead mbarrier.arrive.expect_tx.shared.b64 _, [bar], {total};
                @lead {name} [own], [map, {{{at}}}], [bar]; {AWAIT} {READ_ROW}"""
            yield Form(f"{name},{swizzle},{element}", code, "b64", ("random", "random"))
        for name in (
            "cp.async.bulk.tensor.{}d.global.shared::cta",
            "cp.reduce.async.bulk.tensor.{}d.global.shared::cta.add",
        ):
            name = name.format(rank) + ".bulk_group"
            code = f"""{SET_UP} {FILL_ROWS} {tensor_map(sizes, box, swizzle, u32, 0)}
                @lead {name} [map, {{{corner}}}], [own]; {STORED} setp.lt.u32 ap, w0, 1000;
                mov.u64 d64, 0; mov.u64 a64, 0; mov.u64 b64, 0; mov.u64 c64, 0;
                @ap ld.volatile.global.v2.b64 {{d64, a64}}, [operands];
                @ap ld.volatile.global.v2.b64 {{b64, c64}}, [operands+16];"""
            code += "".join(f"mad.lo.u64 d64, d64, 77, {each}64;" for each in "abc")
            yield Form(f"{name},{swizzle}", code, "b64", ("random", "random"))
    name = "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
    code = f"""{SET_UP} {FILL_ROWS} {tensor_map((256,), (256,), 0, tf32, 0)}
        @lead mbarrier.arrive.expect_tx.shared.b64 _, [bar], 1024;
        @lead {name} [own], [map, {{0}}], [bar]; {AWAIT} {READ_ROW}"""
    yield Form(f"{name},0,{tf32}", code, "b64", ("finite f32", "finite f32", "finite f32"))


def hopper_forms():
    families = plain_forms, product_forms, descriptor_forms, barrier_forms, bulk_forms, tensor_forms
    return [
        dataclasses.replace(form, name="sm_90a:" + form.name)
        for family in families
        for form in family()
    ]

"""The instructions and modifiers that are compared, each as a few lines of PTX.

A form reads the registers a, b, c, and writes d; each name is followed by a width, or by p for a
predicate. Combinations that PTX does not allow are listed too, and dropped when recording.
"""

from dataclasses import dataclass
from itertools import product

INTEGERS = ["u16", "s16", "u32", "s32", "u64", "s64"]
BITS = ["b16", "b32", "b64"]
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]
FLOATS = ["f32", "f64", *HALVES]
ROUNDINGS = [".rn", ".rz", ".rm", ".rp"]
FTZ, SAT = ["", ".ftz"], ["", ".sat"]
ORDERS = ["eq", "ne", "lt", "le", "gt", "ge"]
UNORDERED = ["equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"]
FULL = "0xffffffff"


@dataclass(frozen=True)
class Form:
    name: str
    code: str
    result: str
    sources: tuple


def width(kind):
    if kind in ("pred", "shift"):
        return "p" if kind == "pred" else 32
    if kind.endswith("x2") or kind == "tf32":
        return 16 if kind.startswith("e") else 32
    return max(int(kind.lstrip("bfsu")), 16)


def plain(name, result, *sources, extra=""):
    operands = [f"{r}{width(kind)}" for r, kind in zip("dabc", (result, *sources), strict=False)]
    return Form(
        name + extra.replace(" ", ""), f"{name} {', '.join(operands)}{extra};", result, sources
    )


def integer_forms():
    for t in INTEGERS:
        for op in (
            "add",
            "sub",
            "mul.lo",
            "mul.hi",
            "div",
            "rem",
            "min",
            "max",
            "add.sat",
            "sub.sat",
            "mul24.lo",
            "mul24.hi",
        ):
            yield plain(f"{op}.{t}", t, t, t)
        for op in ("mad.lo", "mad.hi", "mad.hi.sat", "sad", "mad24.lo", "mad24.hi"):
            yield plain(f"{op}.{t}", t, t, t, t)
        wide = t[0] + str(min(2 * width(t), 64))
        yield from (plain(f"mul.wide.{t}", wide, t, t), plain(f"mad.wide.{t}", wide, t, t, wide))
        yield from (plain(f"{op}.{t}", t, t) for op in ("abs", "neg"))
        yield from (plain(f"bfind{amount}.{t}", "u32", t) for amount in ("", ".shiftamt"))
        yield from (plain(f"shr.{t}", t, t, "shift"), plain(f"bfe.{t}", t, t, "shift", "shift"))
        w = width(t)
        for first, second in product(("add", "sub"), ("addc", "subc", "madc.lo", "madc.hi")):
            if (first == "sub") == (second == "subc"):
                code = f"{first}.cc.{t} d{w}, a{w}, b{w};"
                code += f"{second}.{t} d{w}, c{w}, {f'a{w}, ' * ('mad' in second)}d{w};"
                yield Form(f"{first}.cc+{second}.{t}", code, t, (t, t, t))
    for t in [*BITS, "pred"]:
        yield from (plain(f"{op}.{t}", t, t, t) for op in ("and", "or", "xor"))
        yield from (plain(f"{op}.{t}", t, t) for op in ("not", "cnot", "brev"))
        yield from (plain(f"{op}.{t}", "u32", t) for op in ("popc", "clz"))
        yield from (
            plain(f"shl.{t}", t, t, "shift"),
            plain(f"bfi.{t}", t, t, t, "shift", extra=", 9"),
        )
    for way, limit in product("lr", ("wrap", "clamp")):
        yield plain(f"shf.{way}.{limit}.b32", "b32", "b32", "b32", "shift")
    yield from (plain(f"bmsk.{limit}.b32", "b32", "shift", "shift") for limit in ("wrap", "clamp"))
    for limit, t in product(("wrap", "clamp"), ("u32", "s32")):
        yield plain(f"szext.{limit}.{t}", t, t, "shift")
    yield from (plain("lop3.b32", *["b32"] * 4, extra=f", {table}") for table in (0x96, 0xEA, 0x1B))
    for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"):
        yield plain(f"prmt.b32{mode}", *["b32"] * 4)
    for op, a, b in product(("dp4a", "dp2a.lo", "dp2a.hi"), ("u32", "s32"), ("u32", "s32")):
        yield plain(f"{op}.{a}.{b}", "u32", a, b, "u32")


def float_forms():
    for t, ftz in product(FLOATS, FTZ):
        # The manual gives halves only .rn, although ptxas lets others through.
        for rounding, sat in product(ROUNDINGS[: 1 if t in HALVES else 4], SAT):
            yield from (
                plain(f"{op}{rounding}{ftz}{sat}.{t}", t, t, t)
                for op in ("add", "sub", "mul", "div")
            )
            yield plain(f"fma{rounding}{ftz}{sat}.{t}", t, t, t, t)
            yield from (plain(f"{op}{rounding}{ftz}{sat}.{t}", t, t) for op in ("rcp", "sqrt"))
        yield plain(f"fma.rn{ftz}.relu.{t}", t, t, t, t)
        yield from (plain(f"{op}{ftz}.{t}", t, t) for op in ("abs", "neg"))
        yield from (
            plain(f"{op}{ftz}{nan}.{t}", t, t, t) for op in ("min", "max") for nan in ("", ".NaN")
        )
        yield from (plain(f"div.{how}{ftz}.{t}", t, t, t) for how in ("approx", "full"))
        for op in ("rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh"):
            yield plain(f"{op}.approx{ftz}.{t}", t, t)
    for t in ("f32", "f64"):
        yield plain(f"copysign.{t}", t, t, t)
        for test in ("finite", "infinite", "number", "notanumber", "normal", "subnormal"):
            yield plain(f"testp.{test}.{t}", "pred", t)


def comparison_forms():
    for t, order, ftz in product(
        INTEGERS + FLOATS, ORDERS + UNORDERED + ["lo", "ls", "hi", "hs"], FTZ
    ):
        if not t.endswith("x2"):
            yield plain(f"setp.{order}{ftz}.{t}", "pred", t, t)
        if order in ("lt", "neu"):
            yield from (
                plain(f"set.{order}{ftz}.{r}.{t}", r, t, t) for r in ("u32", "f32", "f16", "f16x2")
            )
    for t, combine in product(("s32", "f32", "f16x2"), ("and", "or", "xor")):
        code = f"setp.le.{combine}.{t} dp|ap, a32, b32, !cp;"
        code += "selp.u32 d32, 1, 0, dp; @ap add.u32 d32, d32, 2;"
        yield Form(f"setp.le.{combine}.{t}|", code, "u32", (t, t, "pred"))
    for t in BITS:
        yield plain(f"selp.{t}", t, t, t, "pred")
        yield from (plain(f"slct{ftz}.{t}.{s}", t, t, t, s) for ftz in FTZ for s in ("s32", "f32"))


def conversion_forms():
    kinds = ["u8", "s8", *INTEGERS, "f16", "bf16", "f32", "f64"]
    roundings = ["", *ROUNDINGS, *(rounding + "i" for rounding in ROUNDINGS)]
    for to, source, rounding, ftz, sat in product(kinds, kinds, roundings, FTZ, SAT):
        yield plain(f"cvt{rounding}{ftz}{sat}.{to}.{source}", to, source)
    for to, rounding, relu, finite in product(
        HALVES, (".rn", ".rz"), ("", ".relu"), ("", ".satfinite")
    ):
        yield plain(f"cvt{rounding}{relu}{finite}.{to}.f32", to, *["f32"] * (1 + to.endswith("x2")))
    yield from (plain(f"cvt.rna{finite}.tf32.f32", "tf32", "f32") for finite in ("", ".satfinite"))
    for small, relu in product(("e4m3x2", "e5m2x2"), ("", ".relu")):
        yield plain(f"cvt.rn.satfinite{relu}.{small}.f32", small, "f32", "f32")
        yield plain(f"cvt.rn.satfinite{relu}.{small}.f16x2", small, "f16x2")
        yield plain(f"cvt.rn{relu}.f16x2.{small}", "f16x2", small)
    yield from (plain(f"cvt.pack.sat.{t}.s32", "u32", "s32", "s32") for t in ("u16", "s16"))
    yield from (
        plain(f"cvt.pack.sat.{t}.s32.b32", "u32", "s32", "s32", "b32")
        for t in ("u8", "s8", "u4", "s4")
    )


def warp_forms():
    for way, limits in product(("up", "down", "bfly", "idx"), (0, 0x1F, 0x181F, 0x1800, 0x100F)):
        code = f"shfl.sync.{way}.b32 d32|dp, a32, b32, {limits}, {FULL}; @dp not.b32 d32, d32;"
        yield Form(f"shfl.{way},{limits:#x}", code, "b32", ("b32", "shift"))
    for question, t in (("all", "pred"), ("any", "pred"), ("uni", "pred"), ("ballot", "b32")):
        yield plain(f"vote.sync.{question}.{t}", t, "pred", extra=f", {FULL}")
    for question, t in product(("any", "all"), ("b32", "b64")):
        yield plain(f"match.{question}.sync.{t}", "b32", t, extra=f", {FULL}")
    for op, t in product(("add", "min", "max", "and", "or", "xor"), ("u32", "s32", "b32")):
        yield plain(f"redux.sync.{op}.{t}", t, t, extra=f", {FULL}")
    yield plain("movmatrix.sync.aligned.m8n8.trans.b16", "b32", "b32")
    for count, transposed in product((1, 2, 4), ("", ".trans")):
        results = ", ".join(f"w{i}" for i in range(count))
        mixed = "".join(f"mad.lo.u32 d32, d32, 77, w{i};" for i in range(count))
        code = "st.shared.v2.b64 [own], {a64, b64}; bar.sync 0;"
        code += f"ldmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16"
        code += f" {{{results}}}, [own]; {mixed}"
        yield Form(f"ldmatrix.x{count}{transposed}", code, "b32", ("b64", "b64"))


def memory_forms():
    updates = ("add", "add.noftz", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas")
    for space, update, t in product(("global", "shared"), updates, INTEGERS + BITS + FLOATS):
        w, at = width(t), "[own]" if space == "shared" else "[result]"
        more = f", c{w}" * (update == "cas")
        # If b is the lower half of a 64-bit register, ptxas 13.0 takes a pair's second number from
        # the upper half. So b is loaded by itself.
        code = f"ld.volatile.global.b{w} b{w}, [operands+8];"
        code += f"st.{space}.b{w} {at}, a{w}; atom.{space}.{update}.{t} d{w}, {at}, b{w}{more};"
        code += f"ld.volatile.{space}.b{w} d{w}, {at};"
        yield Form(f"atom.{space}.{update}.{t}", code, t, (t, t, t))
    for t in ("u8", "s8", "u16", "s16", "u32", "s32"):
        yield Form(f"ld.{t}", f"ld.global.{t} d64, [operands];", "b64", ("b64",))
    for size, read in ((4, 4), (8, 3), (16, 0), (16, 6)):
        code = "st.shared.b64 [own], b64;"
        code += f"cp.async.ca.shared.global [own], [operands], {size}, {read};"
        code += "cp.async.wait_all; ld.shared.b64 d64, [own];"
        yield Form(f"cp.async,{size},{read}", code, "b64", ("b64", "b64"))


def matrix_forms():
    """Each result register is a form of its own. Operands are moderate, as `mma` is not IEEE."""
    shapes = {"f16": (8, 16), "bf16": (8, 16), "tf32": (4, 8), "s8": (16, 32), "u8": (16, 32)}
    for t, depths in shapes.items():
        sums = {"f16": ("f32", "f16"), "s8": ("s32",), "u8": ("s32",)}.get(t, ("f32",))
        for depth, total in product(depths, sums):
            steps, count = 1 + (depth == depths[1]), 2 if total == "f16" else 4
            results, left, right = (
                ["w0", "w1", "w2", "w3"][:count],
                ["a32", "w4", "w5", "b32"],
                ["b32", "w6"],
            )
            parts = (results, left[: 2 * steps], right[:steps], ["c32", "w7"] * (count // 2))
            name = f"mma.sync.aligned.m16n8k{depth}.row.col.{total}.{t}.{t}.{total}"
            others = "".join(
                f"shfl.sync.bfly.b32 w{4 + i}, {r}32, {5 + 6 * i}, 31, {FULL};"
                for i, r in enumerate("aabc")
            )
            packed = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "f32"}
            kind, sum_kind = (
                "moderate " + packed[t] if t in packed else "b32",
                packed.get(total, total),
            )
            for result in results:
                code = f"{others} {name} {', '.join('{' + ', '.join(p) + '}' for p in parts)};"
                code += f"mov.b32 d32, {result};"
                yield Form(
                    f"{name},{result}",
                    code,
                    sum_kind,
                    (kind, kind, sum_kind if total == "s32" else "moderate " + sum_kind),
                )


def ampere_forms():
    families = (
        integer_forms,
        float_forms,
        comparison_forms,
        conversion_forms,
        warp_forms,
        memory_forms,
        matrix_forms,
    )
    return [form for family in families for form in family()]

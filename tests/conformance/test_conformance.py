"""The emulator against a GPU's stored answers."""

import math

import emulated
import programs
from record import ANSWERS

FORMS = programs.all_forms()
STORED = dict(line.split(" ", 1) for line in ANSWERS.read_text().splitlines()[1:])

# The PTX manual's bounds: n for an error of 2^-n of the result, or of 1 where it is absolute.
RELATIVE = {
    "sqrt.f32": 23,
    "rsqrt.f32": 22.9,
    "lg2.f32": 22,
    "tanh.f32": 11,
    "ex2.f16": 9.9,
    "ex2.bf16": 7,
}
ABSOLUTE = {"tanh.f16": 10.987, "tanh.bf16": 8}
ULPS = {"div.f32": 2, "rcp.f32": 1, "ex2.f32": 2}
# It gives none for these, but says that they keep 20 bits of the operand and of the result.
RELATIVE |= {"rcp.f64": 19, "rsqrt.f64": 19}


def ulp(value, kind):
    exponent_bits, fraction_bits = programs.FORMATS[kind]
    least = 2 - 2 ** (exponent_bits - 1)
    return 2.0 ** (max(math.frexp(value)[1] - 1 if value else least, least) - fraction_bits)


def allowed_error(form, operand, expected):
    """docs/emulator.md states these."""
    kind, operation = form.result.removesuffix("x2"), form.name.partition(".")[0]
    name = f"{operation}.{kind}"
    if operation == "mma":
        return 0
    if operation in ("sin", "cos"):
        turns = abs(operand) / (2 * math.pi)
        return 2**-20.5 if turns <= 1 else 2**-14.7 if turns <= 50 else 2
    if name in ULPS:
        return ULPS[name] * ulp(expected, kind)
    if name in ABSOLUTE:
        return 2 ** -ABSOLUTE[name]
    if operation == "lg2" and 0.5 < operand < 2:
        return 2**-22
    return max(2 ** -RELATIVE[name] * abs(expected), ulp(0, kind))


def test_exact_instructions_agree_bit_for_bit():
    exact = [FORMS[name] for name in STORED if programs.is_exact(FORMS[name])]
    results = {form: emulated.run(form) for form in exact}
    wrong = [
        f.name
        for f, got in results.items()
        if isinstance(got, str) or programs.digest(f, got) != STORED[f.name]
    ]
    assert len(exact) > 1400 and wrong == []


def test_each_form_of_hopper_has_an_answer():
    names = [name for name in FORMS if name.startswith("sm_90a:")]
    assert len(names) > 300 and [name for name in names if name not in STORED] == []


def test_the_others_agree_within_their_bounds():
    wrong, compared = {}, 0
    for form in (FORMS[name] for name in STORED if not programs.is_exact(FORMS[name])):
        rows = zip(
            programs.operands(form.sources)[:: programs.SAMPLED],
            emulated.run(form)[:: programs.SAMPLED],
            STORED[form.name].split(),
            strict=True,
        )
        for operands, got, stored in rows:
            values = (
                programs.parts(bits, form.result) for bits in (operands[0], got, int(stored, 16))
            )
            for operand, ours, theirs in zip(*values, strict=True):
                compared += 1
                same = ours == theirs or (math.isnan(ours) and math.isnan(theirs))
                if not same and not abs(ours - theirs) <= allowed_error(form, operand, theirs):
                    wrong[form.name] = operand, ours, theirs
    assert compared > 5000 and wrong == {}

"""The emulator against a GPU's stored answers."""

import math

import emulated
import programs
from forms import all_forms
from record import ANSWERS

FORMS = all_forms()
STORED = dict(line.split(" ", 1) for line in ANSWERS.read_text().splitlines()[1:])
# Built by ptxas 13.0, this one leaves the upper half as it was. The emulator follows the manual, as
# the same instruction does on global memory.
UNEXPLAINED = ["atom.shared.add.noftz.f16x2"]
# In units of 2^-n of the result. The emulator computes each to full precision.
RELATIVE = {"f32": 21, "f64": 19, "f16": 9, "bf16": 6}
SMALLEST = {"f32": 2**-148, "f64": 2**-1021, "f16": 2**-23, "bf16": 2**-125}


def allowed_error(form, operand, expected):
    """docs/devices.md states these."""
    kind, operation = form.result.removesuffix("x2"), form.name.partition(".")[0]
    relative = 2.0 ** -RELATIVE[kind]
    if operation == "mma":  # up to 17 terms, each below 64
        return 17 * 64 * (2**-11 if kind == "f16" else 2**-23)
    if operation in ("sin", "cos"):
        return 2**-20 * max(1, abs(operand))
    if operation == "tanh":
        relative = max(relative, 2**-10)
    if operation == "lg2":
        return relative * max(1, abs(expected))
    return relative * abs(expected) + SMALLEST[kind]


def test_exact_instructions_agree_bit_for_bit():
    exact = [FORMS[name] for name in STORED if programs.is_exact(FORMS[name])]
    results = {form: emulated.run(form) for form in exact}
    wrong = [
        f.name
        for f, got in results.items()
        if isinstance(got, str) or programs.digest(f, got) != STORED[f.name]
    ]
    assert len(exact) > 1400 and wrong == UNEXPLAINED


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

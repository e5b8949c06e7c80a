"""Finds the lengths of a recorded call that can be cut short, by trying that on the kernel.

A kernel need not check its sizes, so a cut counts only if it gives the first part of the results.
"""

import contextlib

import torch

from . import _calls, _install, _state
from ._recorded import Call

_SHORT_LENGTHS = (1, 2)
_MAX_SIZES = 4


def _results(call: Call, cuts: dict[int, int]) -> list[torch.Tensor] | None:
    leaves = dict(call.leaves)
    for name, tensor in call.tensors().items():
        part = tensor.detach()[tuple(slice(cuts.get(length)) for length in tensor.shape)]
        leaves[name] = part.contiguous().to("cuda")
    results = None
    with contextlib.suppress(Exception), torch.no_grad():
        outputs = _calls.tensors_in(call.kernel()(*leaves.values()))
        results = [t.cpu().double() for t in (*outputs, *(leaves[name] for name in call.roles))]
    faulted = _state.device == "emulator" and _install.engine("emulator").take_fault()
    return None if faulted else results


def _is_first_part(parts: list[torch.Tensor] | None, wholes: list[torch.Tensor]) -> bool:
    if parts is None or [part.dim() for part in parts] != [whole.dim() for whole in wholes]:
        return False
    pairs = [(a, b) for a, b in zip(parts, wholes, strict=True) if a.shape != b.shape]
    for part, whole in pairs:
        first = whole[tuple(map(slice, part.shape))]
        if first.shape != part.shape or not (part - first).norm() < 0.01 * first.norm():
            return False
    return bool(pairs)


def find_cuts(call: Call) -> dict[int, list[int]]:
    if (whole := _results(call, {})) is None:
        return {}
    lengths = dict.fromkeys(n for tensor in call.tensors().values() for n in tensor.shape)
    scalars = {leaf for leaf in call.leaves.values() if type(leaf) is int}
    found: dict[int, list[int]] = {}
    for length in lengths:
        if length in scalars or len(found) == _MAX_SIZES:
            continue
        others = {other: short[0] for other, short in found.items()}
        short = [
            n
            for n in _SHORT_LENGTHS
            if n < length
            and _is_first_part(_results(call, {length: n}), whole)
            and (not others or _is_first_part(_results(call, others | {length: n}), whole))
        ]
        if short:
            found[length] = short
    return found

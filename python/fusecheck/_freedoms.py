"""Tries a recorded call on the kernel, for lengths that can be cut and gradients that it can give.

A kernel need not check its sizes, so a cut counts only if it gives the first part of the results.
"""

import contextlib

import torch

from . import _calls, _install, _state
from ._recorded import Call

_SHORT_LENGTHS = (1, 2)
_MAX_SIZES = 4


def _has_faulted() -> bool:
    return _state.device == "emulator" and bool(_install.engine("emulator").take_fault())


def _results(call: Call, cuts: dict[int, int]) -> list[torch.Tensor] | None:
    leaves = dict(call.leaves)
    for name, tensor in call.tensors().items():
        part = tensor.detach()[tuple(slice(cuts.get(length)) for length in tensor.shape)]
        leaves[name] = part.contiguous().to("cuda")
    results = None
    with contextlib.suppress(Exception), torch.no_grad():
        outputs = _calls.tensors_in(call.kernel()(*leaves.values()))
        results = [t.cpu().double() for t in (*outputs, *(leaves[name] for name in call.roles))]
    return None if _has_faulted() else results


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
    # A small integer is more likely a dimension or a mode than a length.
    scalars = {leaf for leaf in call.leaves.values() if type(leaf) is int and leaf > 8}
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


def _gives_gradient(call: Call, name: str) -> bool:
    leaves = dict(call.leaves)
    for other, tensor in call.tensors().items():
        leaf = tensor.detach().to("cuda").requires_grad_(tensor.requires_grad or other == name)
        leaves[other] = leaf.clone()
    gives = False
    with contextlib.suppress(Exception):
        outputs = [t for t in call.kernel()(*leaves.values()) if t.requires_grad]
        upstream = [torch.rand_like(output) for output in outputs]
        gives = bool(torch.autograd.grad(outputs, leaves[name], upstream)[0].any())
    return not _has_faulted() and gives


def find_gradients(call: Call) -> list[str]:
    """The arguments that have a gradient, although the call did not ask for it."""
    tensors = call.tensors()
    if not any(tensor.requires_grad for tensor in tensors.values()):
        return []
    return [
        name
        for name, tensor in tensors.items()
        if tensor.is_floating_point() and tensor.itemsize > 1
        if not tensor.requires_grad and name not in call.roles and _gives_gradient(call, name)
    ]

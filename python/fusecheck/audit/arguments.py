"""Finds the GPU's tensors among a call's arguments. All else stays the object that it is."""

import copy
import dataclasses
import enum
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from fusecheck.targets.calls import has_known_dtype

MAX_DEPTH = 6
MAX_TENSORS = 64
_MAX_ITEMS = 256  # of one container
_LARGEST_PLAIN_INTEGER = 1 << 20  # a larger one is more likely a seed, which no case should hold
_LONGEST_WORD = 16

Parts = dict[Any, Any]


def is_plain(tensor: torch.Tensor) -> bool:
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def _is_scalar(value: Any) -> bool:
    """Whether a signature can hold it. An enum's member is none, though it may be an `int`."""
    kind = type(value)
    return (
        value is None
        or kind is bool
        or (kind is int and abs(value) < _LARGEST_PLAIN_INTEGER)
        or (kind is float and math.isfinite(value))
        or (kind is str and value.isascii() and value.isidentifier() and len(value) < _LONGEST_WORD)
    )


def memory_order(tensor: torch.Tensor) -> list[int]:
    """Its axes, from the one with the longest stride."""
    return sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis))


def _laid_out(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    if not is_plain(tensor):
        return tensor
    fresh = torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype, device=tensor.device)
    return fresh.copy_(tensor)


def _open(value: Any) -> tuple[Parts, Callable[[Parts], Any]] | None:
    """What a container holds, and how to make one like it that holds other things."""
    if isinstance(value, torch.Tensor):
        if not is_traceable_wrapper_subclass(value):
            return None
        names, about = value.__tensor_flatten__()
        form, wrap = (about, value.shape, value.stride()), type(value).__tensor_unflatten__
        inner = {name: getattr(value, name) for name in names}
        orders = {name: memory_order(part) for name, part in inner.items()}

        def wrapped(parts: Parts) -> Any:
            """A subclass decides how its own tensors are laid out."""
            return wrap({name: _laid_out(parts[name], orders[name]) for name in parts}, *form)

        return inner, wrapped
    if dataclasses.is_dataclass(value) and not isinstance(value, type):

        def replaced(parts: Parts) -> Any:
            other = copy.copy(value)
            for name, part in parts.items():
                object.__setattr__(other, name, part)  # it may be frozen
            return other

        names = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
        return {name: getattr(value, name) for name in names}, replaced
    if _pytree.tree_is_leaf(value):
        return None
    items, structure = _pytree.tree_flatten(value, is_leaf=lambda part: part is not value)
    keys = getattr(value, "_fields", value if isinstance(value, dict) else range(len(items)))
    if len(items) > _MAX_ITEMS or len(keys) != len(items):
        return None
    return dict(zip(keys, items, strict=True)), lambda parts: structure.unflatten(parts.values())


def tensors_in(value: Any, depth: int = 0) -> list[torch.Tensor]:
    """The plain ones on the GPU."""
    if isinstance(value, torch.Tensor) and is_plain(value):
        return [value] if value.is_cuda else []
    if value is None or isinstance(value, (int, float, str)) or depth == MAX_DEPTH:
        return []
    parts = (_open(value) or [{}])[0]
    return [tensor for part in parts.values() for tensor in tensors_in(part, depth + 1)]


def judged_in(result: Any) -> list[torch.Tensor]:
    return [tensor for tensor in tensors_in(result) if has_known_dtype(tensor)]


class Arguments:
    """`shape` is for `calls.filled`, and `leaves` are the tensors and scalars that it takes."""

    def __init__(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        names: list[str],
        tables: Sequence[torch.Tensor] = (),
    ) -> None:
        self.tables = tables  # tensors that stay the objects that they are
        self.leaves: dict[str, Any] = {}
        # Those whose layout is decided by a subclass, or by strides among the arguments.
        self.inner: set[str] = set()
        self.told_strides: set[int] = set()
        self.settings: list[str] = []  # the other arguments, as far as words tell them apart
        self.tensors: dict[str, torch.Tensor] = {}
        names = [*names, *(f"arg{i}" for i in range(len(names), len(args)))]
        positional = [self._split(value, name) for value, name in zip(args, names, strict=False)]
        keywords = {key: self._split(value, key) for key, value in kwargs.items()}
        self.shape = "tuple", [("tuple", positional), ("dict", keywords)]
        told = {
            n: t for n, t in self.tensors.items() if self.told_strides & set(t.stride()[:-1][:1])
        }
        self.inner |= told.keys()
        # A dense copy of one of these would not have those strides.
        self.irreplaceable = [tensor for tensor in told.values() if not tensor.is_contiguous()]

    def _add(self, value: Any, name: str) -> int:
        name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        while name in self.leaves or name == "where":
            name += "_"
        self.leaves[name] = value
        if isinstance(value, torch.Tensor):
            self.tensors[name] = value
        return len(self.leaves) - 1

    def _split(self, value: Any, name: str, depth: int = 0) -> Any:
        if "stride" in name.lower():
            numbers = value if isinstance(value, (tuple, list)) else [value]
            self.told_strides |= {n for n in numbers if type(n) is int and n > 1}
        if depth == 0 and _is_scalar(value):
            return self._add(value, name)
        if not tensors_in(value, depth) or len(self.tensors) == MAX_TENSORS:
            self.settings.append(f"{name} {_in_words(value, depth)}")
            return "constant", value
        if (opened := _open(value)) is None:
            if any(value is table for table in self.tables):
                self.settings.append(f"{name} {value.dtype}")
                return "constant", value
            if not has_known_dtype(value):
                return "constant", value
            if not (attributes := dict(vars(value))):
                return self._add(value, name)
            leaf = {0: self._add(value, name)}
            return "made", (lambda parts: _with_attributes(parts[0], attributes), leaf)
        before = set(self.tensors)
        parts = {k: self._split(part, f"{name}_{k}", depth + 1) for k, part in opened[0].items()}
        if isinstance(value, torch.Tensor):
            self.inner |= self.tensors.keys() - before
        if type(value) in (tuple, list):
            return type(value).__name__, list(parts.values())
        return ("dict", parts) if type(value) is dict else ("made", (opened[1], parts))


def _with_attributes(tensor: torch.Tensor, attributes: dict[str, Any]) -> torch.Tensor:
    vars(tensor).update(attributes)
    return tensor


def _in_words(value: Any, depth: int) -> str:
    """The same in each run of a command."""
    if _is_scalar(value) or isinstance(value, (enum.Enum, torch.dtype)):
        return str(value)
    if depth < MAX_DEPTH and (opened := _open(value)) is not None:
        return f"({', '.join(_in_words(part, depth + 1) for part in opened[0].values())})"
    return str(value.__qualname__ if isinstance(value, (type, type(_open))) else type(value))

"""One call as the command has made it: copies of its tensors, and what it did with them."""

import contextlib
import enum
import hashlib
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch.utils._python_dispatch import _disable_current_modes

from fusecheck.audit.arguments import Arguments, judged_in, memory_order
from fusecheck.targets import calls
from fusecheck.targets.proposals.signatures import dtype_name
from fusecheck.targets.recorded import Call
from fusecheck.targets.target import Function

_MAX_ELEMENTS = 1 << 22  # of a call's tensors together
_FIRST_ROWS = 3  # that are kept of a larger call

# How little a call can show, and its elements. Each gradient that it wants takes one off the first.
Cost = tuple[int, int]
_ONLY_ZEROS = 1
UNUSABLE = 2, 1 << 62  # it is empty or huge
TOO_LARGE = f"they have no elements, or more than {_MAX_ELEMENTS:,}"


class Writes(enum.Enum):
    """Which changes to its arguments an operation means."""

    IF_MARKED = enum.auto()  # by mark_dirty
    FREELY = enum.auto()


@dataclass
class Operation:
    name: str
    function: Function
    modules: list[str]  # that define it
    writes: Writes
    path: tuple[str, str] | None  # its module and its name there, if it can be imported
    parameters: list[str]  # the names of the positional ones, as far as they are known
    has_backward: bool = False  # even where the command has switched gradients off
    variant: str = ""  # tells functions of one name apart


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _summary(leaf: Any) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return leaf
    return [dtype_name(leaf.dtype), leaf.requires_grad, list(leaf.shape)]


def _form(summary: dict[str, Any]) -> list[Any]:
    """Calls have one form if they differ only in lengths, and the same lengths are equal."""
    lengths: dict[int, int] = {1: 0}
    return [
        (name, *part[:2], [lengths.setdefault(n, len(lengths)) for n in part[2]])
        if isinstance(part, list)
        else (name, part)
        for name, part in summary.items()
    ]


def _feature(part: Any) -> Any:
    """What may well lead to other code."""
    if isinstance(part, list):
        return *part[:2], len(part[2])
    return part if type(part) not in (int, float) or part in (0, 1) else "a number"


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().reshape(-1).view(torch.uint8)


def _shows_a_number(tensor: torch.Tensor) -> bool:
    """One other than zero, and finite."""
    whole = tensor.detach()
    corner = whole[tuple(slice(8) for _ in whole.shape)]  # nearly always has one
    return any(part.cpu().double().nan_to_num(0, 0, 0).any() for part in (corner, whole))


def _version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _elements(tensors: Iterable[torch.Tensor]) -> int:
    return sum(tensor.numel() for tensor in tensors)


def _first_part(tensor: torch.Tensor, lengths: tuple[int, ...]) -> torch.Tensor:
    """Of the leading axes, as far as they have these lengths."""
    part = tensor.detach()
    for axis, (own, length) in enumerate(zip(tensor.shape, lengths, strict=False)):
        if own != length:
            break
        part = part.narrow(axis, 0, min(length, _FIRST_ROWS))
    return part


def _lengths_to_cut(tensors: Collection[torch.Tensor]) -> tuple[int, ...]:
    """The fewest leading axes of the largest tensor that make a call small enough, if any do."""
    shape = tuple(max(tensors, key=torch.numel).shape)
    for count in range(max(len(shape), 2)):
        if _elements(_first_part(tensor, shape[:count]) for tensor in tensors) <= _MAX_ELEMENTS:
            return shape[:count]
    return ()


def large_tables(tensors: Collection[torch.Tensor]) -> list[torch.Tensor]:
    """Those that make a call too large, if its other tensors may index them, as in a cache."""
    rest = sorted(tensors, key=torch.numel)
    tables = []
    while _elements(rest) > _MAX_ELEMENTS:
        tables.append(rest.pop())
    if not tables or any(table.requires_grad for table in tables):
        return []
    indices = [tensor for tensor in rest if tensor.dtype in (torch.int32, torch.int64)]
    return tables if any(index.shape[:1] != tables[0].shape[:1] for index in indices) else []


def _checksum(tensor: torch.Tensor) -> int:
    return zlib.crc32(_bytes(tensor.cpu()).numpy().data)


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    """By the command's modes, such as those of selective checkpointing."""
    with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.inference_mode(False):
        yield


class Recording:
    def __init__(self, operation: Operation, number: int, arguments: Arguments) -> None:
        self.operation, self.number, self.arguments = operation, number, arguments
        tensors = arguments.tensors.values()
        self.summary = {name: _summary(leaf) for name, leaf in arguments.leaves.items()}
        self.autocast = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled() else None
        self.settings = [*arguments.settings, str(self.autocast), operation.variant]
        self.form = digest(repr([_form(self.summary), self.settings]))
        self.features = {(name, _feature(part)) for name, part in self.summary.items()}
        self.features |= {("", setting) for setting in self.settings}
        flags = tuple(part for part in self.summary.values() if isinstance(part, bool))
        self.flags = "flags", flags  # together, since code often asks for two at once
        self.features.add(self.flags)
        elements, gradients = _elements(tensors), sum(tensor.requires_grad for tensor in tensors)
        self.cost: Cost = (-gradients, elements) if 0 < elements <= _MAX_ELEMENTS else UNUSABLE
        self.cut = _lengths_to_cut(tensors) if elements > _MAX_ELEMENTS else ()
        # Beside a square matrix, such a vector more likely goes with its columns than its rows.
        width = max(tensors, key=torch.numel).shape[1:][-1:] if self.cut else None
        self.whole = {id(t) for t in tensors if t.shape == width != () and t.is_floating_point()}
        if self.cut:  # it may prove useless, and so comes after every whole call
            self.cost = 0, _MAX_ELEMENTS * (4 if gradients else 16)
        if arguments.tables and self.cost != UNUSABLE:  # a whole call shows more
            self.cost = 0, _MAX_ELEMENTS + elements
        self.call: Call | None = None  # once its tensors have been copied
        self.kernels: set[str] = set()
        # If the call was cut short: what it must still give, by position among its results.
        self.first_parts: dict[int, torch.Tensor] = {}

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        part = _first_part(tensor, () if id(tensor) in self.whole else self.cut)
        # NumPy asks for huge pages, and small ones would cost more than the copy itself.
        memory = torch.from_numpy(numpy.empty(part.nbytes + part.itemsize, numpy.uint8))
        dense = memory.new_empty(0, dtype=part.dtype).set_(memory.untyped_storage(), 0, part.shape)
        return dense.copy_(part).requires_grad_(tensor.requires_grad)

    def copy_arguments(self) -> None:
        """Before the call."""
        if self.cost == UNUSABLE or torch.cuda.is_current_stream_capturing():
            return
        tensors = self.arguments.tensors
        self.device = torch.get_default_device()
        self.in_inference_mode = torch.is_inference_mode_enabled()
        self.versions = {name: _version(tensor) for name, tensor in tensors.items()}
        self.orders = {
            name: memory_order(t) for name, t in tensors.items() if not t.is_contiguous()
        }
        with _unseen():
            copies = {name: self._copy(tensor) for name, tensor in tensors.items()}
            self.checksums = list(map(_checksum, self.arguments.tables))
        self.call = Call(
            self.operation.function,
            self.arguments.shape,
            self.arguments.leaves | copies,
            dense=self.arguments.inner,
        )

    def note_result(self, result: Any) -> None:
        """After the call: which arguments it writes, and which get a gradient."""
        if (call := self.call) is None:
            return
        tensors, outputs = self.arguments.tensors, judged_in(result)
        has_backward = self.operation.has_backward or any(
            output.requires_grad for output in outputs
        )
        with _unseen():
            if self.checksums != list(map(_checksum, self.arguments.tables)):
                self.call, self.cost = None, UNUSABLE  # no two cases would start alike
                return
            for name, tensor in tensors.items():
                before = call.leaves[name]
                if self.in_inference_mode or not has_backward or name in call.dense:
                    before.requires_grad_(False)
                marked = _version(tensor) != self.versions[name] and any(
                    tensor is output for output in calls.tensors_in(result)
                )
                free = self.operation.writes is Writes.FREELY
                if marked or (free and not torch.equal(_bytes(before), _bytes(self._copy(tensor)))):
                    call.roles[name] = "consumed" if before.requires_grad else "inout"
            if not call.roles and not any(
                _shows_a_number(_first_part(tensor, self.cut)) for tensor in outputs
            ):
                self.cost = _ONLY_ZEROS, self.cost[1]
            for at, tensor in enumerate([*outputs, *(tensors[name] for name in call.roles)]):
                if self.cut and tensor.shape[: len(self.cut)] == self.cut:
                    self.first_parts[at] = self._copy(tensor).detach().double()
        self.arguments.tensors, self.arguments.leaves = {}, {}  # the command may free them now

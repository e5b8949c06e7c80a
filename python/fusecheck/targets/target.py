"""A kernel, a reference and a signature, with the options that narrow the search."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from fusecheck.base.errors import UsageError

if TYPE_CHECKING:
    import torch

Function = Callable[..., Any]


class Answer(NamedTuple):
    """What the target of an answer in KernelBench's form has besides."""

    kernel: Function  # as the engine calls it; the target's own is for scripts
    constants: list[int]  # in its code
    atol: float = 0.0
    info: Any = None  # the members of the engine's AnswerInfo


def name_of(function: object) -> str:
    """What people call it: for `SomeFunction.apply`, the class."""
    for holder in (getattr(function, "__self__", None), function, getattr(function, "func", None)):
        name = getattr(holder, "__name__", None)
        if isinstance(name, str) and (holder is function or callable(holder)):
            return "kernel" if name == "<lambda>" else name
    return type(function).__name__


def _listed(option: str, value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    if isinstance(value, dict):
        raise UsageError(f"{option} is a list, and not a dict")
    return sorted(value, key=str) if isinstance(value, (set, frozenset)) else list(value)


def _dtype(value: object) -> "torch.dtype":
    import torch

    dtype = value
    if isinstance(value, str):
        name = value.lower().removeprefix("torch.")
        dtype = getattr(torch, re.sub(r"^(b?)fp?(?=\d)", r"\1float", name), None)  # fp16, bf16
    if not isinstance(dtype, torch.dtype):
        raise UsageError(f"dtypes lists {value!r}, which is not a dtype")
    return dtype


def _on_cpu(value: Any) -> Any:
    import torch

    if isinstance(value, torch.Tensor):
        return value.detach().cpu().contiguous().clone().requires_grad_(value.requires_grad)
    if isinstance(value, dict):
        return {key: _on_cpu(part) for key, part in value.items()}
    if isinstance(value, (tuple, list)):
        return (list if isinstance(value, list) else tuple)(map(_on_cpu, value))
    return value


@dataclasses.dataclass(eq=False, repr=False)
class Target:
    """A kernel to check. docs/targets.md describes the options.

    `signature` is a string, or example arguments to propose one from: a tuple, or a dict of
    keywords. The kernel gets CUDA tensors, and the reference CPU tensors. With None for a
    reference, the kernel is compared with itself on dense copies.
    """

    __module__ = "fusecheck"

    name: str
    kernel: Function
    reference: Function | None
    signature: Any = None
    _: dataclasses.KW_ONLY
    example: Any = None
    dtypes: "Iterable[torch.dtype | str] | None" = None
    layouts: Iterable[str] | None = None
    skip: Iterable[str] | None = None
    prepare: Function | None = None
    observe: Function | None = None
    reference_sees_outputs: bool = False
    precision: str = "auto"
    rtol: float = 0.0
    consumes_grads: bool = False
    differentiable: Iterable[int] | None = None
    backward: bool = True
    non_finite: bool = False
    autocast: bool = False
    graphs: bool = False
    wider_reference: bool = False
    deterministic: bool = False
    batch_invariant: bool = False
    other_device: bool = False
    second_order: bool = False
    _of_modules: bool = dataclasses.field(default=False, init=False)
    _answer: Answer | None = dataclasses.field(default=None, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or "::" in self.name:
            raise UsageError(
                f"a Target starts with its name, a string without '::', not {self.name!r}"
            )
        for role in ("kernel", "reference", "prepare", "observe"):
            function = getattr(self, role)
            if not callable(function) and (function is not None or role == "kernel"):
                raise UsageError(f"{role} must be callable, and is {function!r}")
        for option in ("reference_sees_outputs", "wider_reference", "autocast"):
            if self.reference is None and getattr(self, option):
                raise UsageError(f"{option} needs a reference")
        if (self.signature is None) == (self.example is None):
            raise UsageError("give either a signature or example arguments")
        if not isinstance(self.signature, str):
            given = self.example if self.signature is None else self.signature
            self.signature, self.example = None, _on_cpu(given)
        if self.dtypes is not None:
            self.dtypes = [_dtype(dtype) for dtype in _listed("dtypes", self.dtypes)]
        self.layouts = [str(name) for name in _listed("layouts", self.layouts)]
        self.skip = [str(name) for name in _listed("skip", self.skip)]
        if not isinstance(self.rtol, (int, float)):
            raise UsageError(f"rtol must be a number, and is {self.rtol!r}")
        if self.differentiable is not None:
            outputs = _listed("differentiable", self.differentiable)
            if not all(isinstance(output, int) for output in outputs):
                raise UsageError(
                    "differentiable lists the positions of outputs, or a bool for each"
                )
            by_flag = all(isinstance(output, bool) for output in outputs)
            self.differentiable = (
                [i for i, flag in enumerate(outputs) if flag] if by_flag else outputs
            )

    def __repr__(self) -> str:
        return f"<fusecheck.Target {self.name}>"

    @classmethod
    def module(
        cls,
        make: Function,
        make_reference: Function,
        signature: str,
        *,
        name: str | None = None,
        **options: Any,
    ) -> "Target":
        """A target whose two `nn.Module`s are built anew for each case.

        Each maker takes, by name, any of the signature's scalars and sizes. The other arguments go
        to the module. Parameters are generated and get gradients like any other tensor.
        """
        if not isinstance(signature, str):
            raise UsageError("Target.module needs a signature")
        target = cls(name or name_of(make), make, make_reference, signature, **options)
        target._of_modules = True
        return target

"""The re-created bugs as plain functions with valid inputs, for the other tools."""

import functools
import json
import math
import random
import re
import runpy
from typing import Any, NamedTuple

import builtin_operators
import torch
from measure import ROOT

MOST_ELEMENTS = 1 << 24  # in one tensor, as in fusecheck's own cases
DTYPES = (torch.float32, torch.float16, torch.bfloat16)


class Role(NamedTuple):
    written: bool
    compared: bool
    gradient: bool


class Builtin:
    def __init__(self, name: str) -> None:
        self.name, self.twin = name, name.partition("/")[0]
        self.operators = builtin_operators.load()
        described = json.loads(self.operators.describe(name))
        self.sizes = [*described["sizes"], *["B", "S"] * described["leading"]]
        self.roles = [Role(**role) for role in described["tensors"]]

    def make(self, sizes: list[int], dtype: int, seed: int) -> Any:
        """Dense tensors on the CPU, and the scalars. It raises if they would be too large."""
        return self.operators.make(self.name, sizes, dtype, seed)

    def call(self, name: str, reference: bool, tensors: list[Any], scalars: Any) -> Any:
        return self.operators.call(name, reference, tensors, scalars)


@functools.cache
def _recent_targets() -> dict[str, Any]:
    files = sorted((ROOT / "benchmarks/recent_bugs").glob("*.py"))
    return {t.name: t for file in files for t in runpy.run_path(str(file))["TARGETS"]}


class Recent:
    """One of recent_bugs/. It reads only the forms of signature that those have."""

    def __init__(self, name: str) -> None:
        self.name, self.twin = name, name.partition("/")[0] + "/fixed"
        target = _recent_targets()[name]
        parameters, _, limits = target.signature.partition(" where ")
        self.tensors = re.findall(r"\[(.*?)\]([^,]*)", parameters)
        self.choices = [json.loads(f"[{each}]") for each in re.findall(r"{(.*?)}", parameters)]
        self.sizes = list(dict.fromkeys(re.findall(r"[A-Z]", parameters)))
        self.least = {size: 0 if f"{size} >= 0" in limits else 1 for size in self.sizes}
        self.most = {size: int(most) for size, most in re.findall(r"(\w) <= (\d+)", limits)}
        self.roles = [
            Role(False, False, target.backward and "const" not in words and "bool" not in words)
            for _, words in self.tensors
        ]

    def make(self, sizes: list[int], dtype: int, seed: int) -> Any:
        values = {
            name: max(self.least[name], min(size, self.most.get(name, size)))
            for name, size in zip(self.sizes, sizes, strict=True)
        }
        torch.manual_seed(seed)
        made = []
        for dimensions, words in self.tensors:
            shape = eval(f"[{dimensions}]", {}, values)
            if math.prod(shape) > MOST_ELEMENTS:
                raise RuntimeError("too large")
            tensor = torch.randn(shape)
            if bounds := re.search(r"in (\S+)\.\.(\S+)", words):
                tensor.uniform_(*map(float, bounds.groups()))
            own = torch.float32 if "float32" in words else DTYPES[dtype]
            made.append(tensor > 0 if "bool" in words else tensor.to(own))
        return made, [random.Random(seed).choice(each) for each in self.choices]

    def call(self, name: str, reference: bool, tensors: list[Any], scalars: Any) -> Any:
        target = _recent_targets()[name]
        result = (target.reference if reference else target.kernel)(*tensors, *scalars)
        return [result] if isinstance(result, torch.Tensor) else list(result)


@functools.cache
def peer_target(name: str) -> Builtin | Recent:
    return Recent(name) if name in _recent_targets() else Builtin(name)

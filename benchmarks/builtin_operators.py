"""The built-in targets as PyTorch operators, on a GPU."""

import functools
from typing import Any

import torch
from measure import BUILD


@functools.cache
def load() -> Any:
    torch.ops.load_library(f"{BUILD}/lib/fusecheck/libfusecheck_builtins.so")
    torch.ops.load_library(f"{BUILD}/benchmarks/libbuiltin_operators.so")
    return torch.ops.fusecheck_builtin

"""Finds the integer constants at the top of a task's file, and writes code that changes them."""

import ast
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_PURE = {"int", "len", "list", "math", "max", "min", "tuple"}


def _names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _assignments(module: ModuleType) -> Iterator[ast.Assign | ast.AnnAssign]:
    """Those that can be repeated with no other effect."""
    source = vars(module).get("__source__") or inspect.getsource(module)
    for node in ast.parse(source.removeprefix("\ufeff")).body:
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value is not None:
            calls = (part for part in ast.walk(node) if isinstance(part, ast.Call))
            if all(_names_in(call.func) <= _PURE and _names_in(call.func) for call in calls):
                yield node


def _literals(node: ast.Assign | ast.AnnAssign) -> dict[str, Any] | None:
    """What it assigns, if that depends on no name."""
    assert node.value is not None
    if _names_in(node.value):
        return None
    assigned: dict[str, Any] = {}
    try:
        exec(ast.unparse(node), {}, assigned)
    except NameError:  # an attribute or an element is assigned
        return {}
    assigned.pop("__annotations__", None)
    return assigned


def _integers(name: str, value: Any) -> dict[str, int]:
    if type(value) in (tuple, list):
        parts = (_integers(f"{name}_{i}", part) for i, part in enumerate(value))
        return {key: number for part in parts for key, number in part.items()}
    return {name: value} if type(value) is int else {}


def constants_in(module: ModuleType) -> dict[str, int]:
    """The elements of a tuple `shape` are shape_0, shape_1 and so on."""
    found: dict[str, int] = {}
    for node in _assignments(module):
        for name, value in (_literals(node) or {}).items():
            found |= _integers(name, value)
    return found


def source_to_assign(module: ModuleType, sizes: dict[str, str], own: dict[str, int]) -> str:
    """Sets each constant in `sizes` to that entry of `_sizes`, and those that follow from it.

    `own` has the task's values. An answer's constant with another value is another constant.
    """

    def written(name: str, value: Any) -> str:
        if type(value) in (tuple, list):
            parts = "".join(f"{written(f'{name}_{i}', part)}, " for i, part in enumerate(value))
            return f"({parts})" if type(value) is tuple else f"[{parts}]"
        return f"_sizes[{sizes[name]!r}]" if name in sizes and own[name] == value else repr(value)

    lines = []
    numeric: set[str] = set()
    for node in _assignments(module):
        assert node.value is not None
        if (assigned := _literals(node)) is not None:
            assigned = {name: value for name, value in assigned.items() if _integers(name, value)}
            lines += [f"{name} = {written(name, value)}" for name, value in assigned.items()]
            numeric |= assigned.keys()
        elif _names_in(node.value) & numeric:
            lines.append(ast.unparse(node))
            numeric |= _names_in(node) - _names_in(node.value)
    return "\n".join(lines)

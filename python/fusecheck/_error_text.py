"""Turns an exception of the user's code into one line of text, and finds where it was raised."""

import ast
import contextlib
import dis
import functools
import gc
import importlib.util
import linecache
import os
import re
import sys
import traceback
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple

_MAX_MESSAGE = 400
_PYTORCH_CHECKS = ("_assert", "_check", "_check_value", "_check_not_implemented")


class _KernelLine(NamedTuple):
    file: str
    number: int
    text: str


@functools.cache
def _library_prefixes() -> tuple[str, ...]:
    specs = (importlib.util.find_spec(name) for name in ("torch", "triton", "fusecheck"))
    folders = (Path(spec.origin).parent for spec in specs if spec and spec.origin)
    return (contextlib.__file__, *(f"{folder}{os.sep}" for folder in folders))


def is_users_file(file: str) -> bool:
    """A name in angle brackets is generated code, unless it has a source, as notebook cells do."""
    if file.startswith("<"):
        return bool(linecache.getlines(file))
    return not file.startswith(_library_prefixes())


def is_deliberate(error: BaseException, trace: TracebackType | None) -> bool:
    """Whether it comes from an `assert` or a `raise` of the user's, or from a check in C++."""
    frames = [frame for frame, _ in traceback.walk_tb(trace)]
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    if trace is not None:
        code = trace.tb_frame.f_code
        if dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS":
            checks = [getattr(sys.modules["torch"], name).__code__ for name in _PYTORCH_CHECKS]
            return is_users_file(code.co_filename) or any(f.f_code in checks for f in frames)
    # These are TORCH_CHECK's types. Only the text tells a failed CUDA call from a check of sizes.
    return type(error) in (RuntimeError, NotImplementedError) and "CUDA error" not in str(error)


def _one_line(source: str, node: ast.AST) -> str:
    text = ast.get_source_segment(source, node)
    return text if text and "\n" not in text else ast.unparse(node)


@functools.lru_cache(maxsize=256)
def _assert_at(source: str, line: int) -> str:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # the file has changed since it was imported
        return ""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or 0):
            return f"assert {_one_line(source, node.test)}"
    return ""


def _failed_assert(error: BaseException, trace: TracebackType | None) -> str:
    """The statement without its message, if that is what raised the error."""
    if not isinstance(error, AssertionError) or trace is None:
        return ""
    *_, (frame, line) = traceback.walk_tb(trace)
    return _assert_at("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)), line)


def _compile_errors(error: BaseException | None) -> list[Any]:
    """Triton raises one for each call on the way to the faulty line, the outermost first."""
    errors = sys.modules.get("triton.compiler.errors")
    chain = []
    while errors is not None and isinstance(error, errors.CompilationError):
        chain.append(error)
        error = error.__cause__
    return chain


@functools.cache
def _definition(source: str, identity: int) -> tuple[str, int] | None:
    """The file and the line of the `def` of the Triton function that has this source string.

    A compile error holds nothing else of its function. The string's `id` tells apart functions
    that have the same text.
    """
    jit = sys.modules["triton.runtime.jit"]
    for value in gc.get_objects():
        if issubclass(type(value), jit.JITCallable) and id(value.src) == identity:
            lines = (i for i, line in enumerate(value.raw_src) if line.lstrip().startswith("def "))
            return value.fn.__code__.co_filename, value.starting_line_number + next(lines, 0)
    return None


def _faulty_kernel_line(error: BaseException) -> _KernelLine | None:
    """For a compile error, the line in the innermost of the user's own Triton functions."""
    for failed in reversed(_compile_errors(error)):
        if not failed.src or not hasattr(failed.node, "lineno"):
            continue
        place = _definition(failed.src, id(failed.src))
        if place is None or not is_users_file(place[0]):
            continue
        # A call over several lines is shown whole, but not the body of a loop or a function.
        if failed.node.end_lineno == failed.node.lineno or hasattr(failed.node, "body"):
            text = failed.src.splitlines()[failed.node.lineno - 1].strip()
        else:
            text = ast.unparse(failed.node)
        return _KernelLine(place[0], place[1] + failed.node.lineno - 1, text)
    return None


def _first_line(text: str) -> str:
    lines = re.split(r"\s*\n\s*", text.strip())
    return " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]


def message_of(error: BaseException, trace: TracebackType | None) -> str:
    """The type and the text, and the code of a failed assert or of a line that does not compile."""
    text, code = str(error), _failed_assert(error, trace)
    if chain := _compile_errors(error):
        line = _faulty_kernel_line(error)
        code = line.text if line else ""
        error = chain[-1].__cause__ or chain[-1]
        text = str(error.error_message or "") if error is chain[-1] else str(error)
        text = text or _failed_assert(error, error.__traceback__)
    text = _first_line(text)
    shown = f"{text} ({code})" if text and code else text or code
    return f"{type(error).__name__}: {shown}".removesuffix(": ")[:_MAX_MESSAGE]


def source_of(error: BaseException, trace: TracebackType | None) -> str:
    """The innermost line of the user's own code, as file:line, or nothing if there is none."""
    if line := _faulty_kernel_line(error):
        return f"{line.file}:{line.number}"
    places = [(frame.f_code.co_filename, number) for frame, number in traceback.walk_tb(trace)]
    return next((f"{file}:{number}" for file, number in places[::-1] if is_users_file(file)), "")

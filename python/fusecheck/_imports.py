"""Watches imports, and changes those modules that take too long to import in advance."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _state


class _Watcher:
    def __init__(self, name: str, change: Callable[[ModuleType], None]) -> None:
        self.name, self.change, self.searching = name, change, False

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_change(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # pytest's loader serves many modules
                    self.change(module)

            spec.loader.exec_module = execute_and_change  # type: ignore[method-assign]
        return spec


class _Progress:
    def find_spec(self, *_: Any, **__: Any) -> None:
        with _state.compiling():
            pass


def count_imports_as_progress(stack: contextlib.ExitStack) -> None:
    """A wrapper's first call may import hundreds of modules, as a custom operator does Dynamo's."""
    finder = _Progress()
    sys.meta_path.insert(0, finder)
    stack.callback(sys.meta_path.remove, finder)


def when_imported(
    stack: contextlib.ExitStack, name: str, change: Callable[[ModuleType], None]
) -> None:
    """At once if it already is, and otherwise until the stack closes."""
    if name in sys.modules:
        change(sys.modules[name])
        return
    watcher = _Watcher(name, change)
    sys.meta_path.insert(0, watcher)
    stack.callback(sys.meta_path.remove, watcher)


def count_as_compiling(stack: contextlib.ExitStack, name: str, function: str) -> None:
    """Time in this function of the module is no hang. Another release may lack the function."""

    def change(module: ModuleType) -> None:
        if function in vars(module):
            _state.patch(
                stack, module, function, _state.counted_as_compiling(vars(module)[function])
            )

    when_imported(stack, name, change)

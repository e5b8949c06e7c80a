"""Code that Helion has generated for one set of shapes and strides, and which takes no others.

A test may call it directly. Such a call is varied by having Helion generate the code again for
each case, with the same configuration.
"""

import contextlib
import functools
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from fusecheck.base import imports, patching

_general: dict[CodeType, Callable[..., Any]] = {}


def general_form(code: CodeType) -> Callable[..., Any] | None:
    """What does the work of this generated code for any arguments."""
    return _general.get(code)


def _install(stack: contextlib.ExitStack, module: ModuleType) -> None:
    plain = module.BoundKernel.compile_config

    @functools.wraps(plain)
    def compile_config(bound: Any, *config: Any, **options: Any) -> Any:
        made = plain(bound, *config, **options)

        def general(*args: Any, _launcher: Any = None) -> Any:
            return plain(bound.kernel.bind(args), *config, **options)(*args)

        if type(made) is FunctionType:
            _general.setdefault(made.__code__, general)
        return made

    patching.replace(stack, module.BoundKernel, "compile_config", compile_config)


def install(stack: contextlib.ExitStack) -> None:
    def if_known(module: ModuleType) -> None:
        # Otherwise such calls are only watched.
        with contextlib.suppress(AttributeError):
            _install(stack, module)

    imports.when_imported(stack, "helion.runtime.kernel", if_known)

"""Imports a library's kernels without its models and its compiled extensions."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def without_init(name: str) -> Iterator[None]:
    """For the imports of the package's modules. Its own `__init__.py` is never run."""
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    yield

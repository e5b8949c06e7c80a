"""Finds the input on which a fused GPU kernel is wrong, shrinks it, and says why."""

from ._check import check
from ._errors import Failure, Inconclusive, UsageError
from ._extension import load
from ._target import Target

__all__ = ["Failure", "Inconclusive", "Target", "UsageError", "check", "load"]

"""Triton on either device: the case chooses autotune configurations, and compiling is no hang."""

import contextlib
import functools
import gc
import hashlib
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

import triton
from triton.backends.nvidia.driver import CudaUtils
from triton.compiler import CompiledKernel
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, JITFunction
from triton.runtime.errors import OutOfResources, PTXASError

from . import _state, _triton_driver

# A tuner passes over a configuration that raises one of these.
_UNUSABLE_CONFIGURATION = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
# How many configurations a first call runs. More would only cost compiles.
_CONFIGURATIONS_TO_TUNE = 3


def _run_once(call: Callable[[], Any], **_: Any) -> list[float]:
    call()
    return [1.0, 1.0, 1.0]


def _key(tuner: Any, kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """What a tuner remembers its choice by."""
    given = {
        name: value for name, value in (tuner.nargs | kwargs).items() if name in tuner.arg_names
    }
    dtypes = (str(value.dtype) for value in given.values() if hasattr(value, "dtype"))
    return id(tuner), *(given[name] for name in tuner.keys if name in given), *dtypes


def _with_chosen_configuration(engine: ModuleType, run: Callable[..., Any]) -> Callable[..., Any]:
    # A choice lasts for all the calls of one case, as it does for all those of a process.
    @functools.lru_cache(maxsize=1)
    def choices_in(case: int) -> dict[tuple[Any, ...], list[Any]]:
        return {}

    def run_chosen(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if len(tuner.configs) < 2:
            return run(tuner, *args, **kwargs)
        choice, apart, tunes, case = engine.autotune()
        if apart:
            choice += hashlib.sha256(f"{tuner.base_fn.__name__} {choice}".encode()).digest()[0]
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        if (key := _key(tuner, kwargs)) not in choices_in(case):
            choices_in(case)[key] = list(tuner.prune_configs(kwargs))
        allowed = choices_in(case)[key]
        allowed = allowed[choice % len(allowed) :] + allowed[: choice % len(allowed)]
        while True:
            tried = allowed[: _CONFIGURATIONS_TO_TUNE if tunes else 1]
            # With equal timings, the tuner takes the first that can run.
            given = {"configs": tried, "cache": {}, "cache_results": False, "do_bench": _run_once}
            given |= {"early_config_prune": None, "perf_model": None}
            with contextlib.ExitStack() as stack:
                for name, value in given.items():
                    _state.patch(stack, tuner, name, value)
                try:
                    result = run(tuner, *args, **kwargs)
                except _UNUSABLE_CONFIGURATION:
                    if not (allowed := allowed[len(tried) :]):
                        raise
                    continue
            engine.remark_configuration(f"{tuner.base_fn.__name__} with {tuner.best_config}")
            return result

    return run_chosen


def _reporting_launches(engine: ModuleType, get_launcher: Callable[[Any], Any]) -> property:
    def launcher(kernel: Any) -> Any:
        if (remarks := vars(kernel).get("_remarks")) is None:
            ptx = kernel.asm["ptx"]
            fp8 = re.search(r"mma\S*\.e(4m3|5m2)", ptx) is not None
            tf32 = ".tf32.tf32" in ptx or ".kind::tf32" in ptx  # the latter from sm_100 on
            remarks = kernel._remarks = int(kernel.hash[:16], 16), tf32, fp8
        engine.remark_launch(*remarks)
        return get_launcher(kernel)

    return property(launcher)


def has_kernels() -> bool:
    """Whether any Triton kernel has been defined outside Triton and PyTorch."""
    own = ("triton.", "torch.")
    return any(
        type(value) is JITFunction and not value.__module__.startswith(own)
        for value in gc.get_objects()
    )


def install(stack: contextlib.ExitStack, engine: ModuleType, device: str) -> None:
    # Triton's own interpreter would launch nothing on either device.
    stack.enter_context(triton.knobs.runtime.scope())
    triton.knobs.runtime.interpret = False
    _state.patch(stack, Autotuner, "run", _with_chosen_configuration(engine, Autotuner.run))
    _state.patch(stack, CompiledKernel, "run", _reporting_launches(engine, CompiledKernel.run.fget))
    compile_steps = [(JITFunction, "_do_compile"), (JITFunction, "create_binder")]
    if device == "emulator":
        _triton_driver.install(stack, engine)
    else:
        # These run the C compiler: for Triton's driver, and in Triton 3.6 for a kernel's launcher.
        compile_steps += [(CudaUtils, "__init__"), (CompiledKernel, "_init_handles")]
    for owner, name in compile_steps:
        _state.patch(stack, owner, name, _state.counted_as_compiling(getattr(owner, name)))

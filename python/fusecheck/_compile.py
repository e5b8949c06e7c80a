"""torch.compile: its compiles are no hang, and it never falls back to running eagerly."""

import contextlib
import os
from types import ModuleType
from typing import Any
from unittest import mock

import torch

from . import _install, _state
from ._imports import count_as_compiling, when_imported

_NO_LIMIT = 1 << 30


def _install_for_emulator(stack: contextlib.ExitStack) -> None:
    def configure(config: Any) -> None:
        # Worker processes would have no emulator, and the static launcher calls the real driver.
        changes = {
            "compile_threads": 1,
            "use_static_cuda_launcher": False,
            "use_static_triton_launcher": False,
        }
        stack.enter_context(config.patch({k: v for k, v in changes.items() if hasattr(config, k)}))

    def take_first_configuration(heuristics: Any) -> None:
        def equal_timings(tuner: Any, *_: Any, **__: Any) -> dict[Any, float]:
            return dict.fromkeys(tuner.launchers, 1.0)

        _state.patch(stack, heuristics.CachingAutotuner, "benchmark_all_configs", equal_timings)

    def keep_driver(helpers: ModuleType) -> None:
        _state.patch(stack, helpers, "set_driver_to_gpu", lambda: None)

    def empty_strided(sizes: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty_strided(sizes, strides, dtype=dtype, device="cuda")

    # Its cache holds PTX in place of machine code, so no GPU may read it.
    shared = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
    folder = f"{shared}/fusecheck" if shared else str(_install.cache_folder() / "inductor")
    stack.enter_context(mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=folder))
    _state.patch(stack, torch._C._dynamo.guards, "_empty_strided_cuda", empty_strided)
    when_imported(stack, "torch._inductor.config", configure)
    when_imported(stack, "torch._inductor.runtime.triton_helpers", keep_driver)
    when_imported(stack, "torch._inductor.runtime.triton_heuristics", take_first_configuration)


def install(stack: contextlib.ExitStack, device: str) -> None:
    def lift_limits(config: Any) -> None:
        limits = {"recompile_limit": _NO_LIMIT, "accumulated_recompile_limit": _NO_LIMIT}
        stack.enter_context(config.patch(limits | {"suppress_errors": False}))

    def allow_second_backward(config: Any) -> None:
        stack.enter_context(config.patch(donated_buffer=False))

    when_imported(stack, "torch._dynamo.config", lift_limits)
    when_imported(stack, "torch._functorch.config", allow_second_backward)
    count_as_compiling(stack, "torch._dynamo.convert_frame", "_compile")
    # Backward is compiled when it first runs.
    count_as_compiling(stack, "torch._inductor.compile_fx", "_compile_fx_inner")
    if device == "emulator":
        _install_for_emulator(stack)

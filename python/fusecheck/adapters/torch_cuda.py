"""Stand-ins for `torch.cuda`, which describe the emulator with any build of PyTorch."""

import collections
import ctypes
import sys
from collections.abc import Callable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from fusecheck.adapters import gaps, torch_collectives, torch_graphs, torch_streams
from fusecheck.adapters.changes import Changes, expect_doubled
from fusecheck.base import patching

_FOLLOW_FROM_STAND_INS = [
    *torch.cuda.random.__all__,
    *(f"{most}memory_{kind}" for most in ("", "max_") for kind in ("allocated", "reserved")),
]
# These hold copies of some names of torch.cuda.
_MODULES = torch.cuda, torch.cuda.memory, torch.cuda.random, torch.cuda.streams, torch.cuda.graphs


def _is_users_call(depth: int = 1) -> bool:
    """Of the function that asks, or with a depth of 2 of the one that has called that."""
    return not sys._getframe(depth + 1).f_globals.get("__name__", "").startswith("torch.")


def _gpu() -> Any:
    """For the functions that tell GPUs apart. PyTorch's own questions say nothing of the target."""
    if _is_users_call(2):
        torch_streams.engine().note_gpu_query()
    return torch_streams.engine().gpu()


class Properties(SimpleNamespace):
    """What `get_device_properties` gives."""


def _properties(device: object = None) -> Properties:
    gpu = _gpu()
    return Properties(
        name=gpu.product,
        major=gpu.architecture // 10,
        minor=gpu.architecture % 10,
        multi_processor_count=torch_streams.engine().multiprocessors(),
        total_memory=gpu.memory_bytes,
        warp_size=32,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=gpu.threads_per_multiprocessor,
        regs_per_multiprocessor=65536,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=gpu.max_shared_bytes,
        shared_memory_per_multiprocessor=gpu.max_shared_bytes + 1024,
        L2_cache_size=gpu.l2_mib << 20,
        clock_rate=gpu.clock_khz,
        memory_clock_rate=gpu.memory_clock_khz,
        memory_bus_width=gpu.bus_bits,
        uuid="00000000-0000-0000-0000-000000000000",
        is_integrated=0,
        is_multi_gpu_board=0,
        gcnArchName=gpu.product,
    )


def _cloning(clone: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A CPU build of PyTorch cannot make a storage for the GPU but through a tensor."""

    def clone_anywhere(storage: Any) -> Any:
        if storage.device.type != "cuda":
            return clone(storage)
        whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
        return whole.clone().untyped_storage()

    return clone_anywhere


def _with_restorer(registry: list[Any]) -> list[Any]:
    """For `torch.load`, for the same reason."""

    def restore(storage: Any, location: str) -> Any:
        if not location.startswith("cuda"):
            return None
        return torch.empty(0, dtype=torch.uint8).set_(storage).to(location).untyped_storage()

    return [(0, lambda _: None, restore), *registry]


def _without_cupti(start: Callable[..., None]) -> Callable[..., None]:
    """A profile then has the operators, and no kernels."""

    def start_for_cpu(*args: Any, **kwargs: Any) -> None:
        kwargs.pop("use_cuda", None)
        start(*args, **kwargs | {"use_device": None, "use_cpu": True})

    return start_for_cpu


def _always(value: object) -> Any:
    return lambda *_, **__: value


def _memory_stats(*_: Any, **__: Any) -> dict[str, int]:
    now, peak = torch_streams.engine().memory_usage()
    kinds = ("allocated", "reserved", "active", "requested")
    return collections.defaultdict(
        int,
        {f"{kind}_bytes.all.current": now for kind in kinds}
        | {f"{kind}_bytes.all.peak": peak for kind in kinds},
    )


def _memory_stand_ins(engine: ModuleType) -> dict[str, Any]:
    """Also for `torch.accelerator`."""
    whole = engine.gpu().memory_bytes
    return {
        "memory_stats": _memory_stats,
        "reset_peak_memory_stats": lambda *_, **__: engine.reset_peak_memory(),
        "reset_accumulated_memory_stats": _always(None),
        "empty_cache": _always(None),
        "empty_host_cache": _always(None),
        "mem_get_info": lambda *_, **__: (whole - engine.memory_usage()[0], whole),
        "get_memory_info": lambda *_, **__: (whole - engine.memory_usage()[0], whole),
    }


def _exchange_device(index: int) -> int:
    return int(torch_streams.engine().exchange_ordinal(index)) if index >= 0 else -1


def _set_device(device: Any) -> None:
    _exchange_device(torch.cuda._get_device_index(device))


def _replace_in(changes: Changes, modules: Sequence[ModuleType], values: dict[str, Any]) -> None:
    for module in modules:
        for name in values.keys() & vars(module).keys():
            changes.replace(module, name, values[name])


def install(changes: Changes) -> None:
    engine = changes.engine
    constants = {
        True: ["is_available", "is_initialized", "is_bf16_supported", "is_tf32_supported"],
        None: ["init", "_lazy_init", "ipc_collect", "_sleep"],
    }
    stand_ins = {name: _always(value) for value, names in constants.items() for name in names} | {
        "_initialized": True,
        "device_count": _always(engine.devices()),
        "current_device": lambda: engine.ordinal(),
        "_exchange_device": _exchange_device,
        "_maybe_exchange_device": lambda index: _exchange_device(index),  # Dynamo needs two
        "set_device": _set_device,
        "_lazy_call": lambda call, **_: call(),
        "is_current_stream_capturing": engine.is_capturing,
        "default_generators": (engine.default_generator(),) * engine.devices(),
        "get_device_capability": lambda device=None: divmod(_gpu().architecture, 10),
        "get_device_name": lambda device=None: _gpu().product,
        "get_device_properties": _properties,
        **torch_streams.stand_ins(),
        **torch_graphs.stand_ins(),
    }
    for name in stand_ins:
        patching.require(torch.cuda, name)
    memory = _memory_stand_ins(engine)
    _replace_in(changes, _MODULES, stand_ins | memory)
    _replace_in(changes, (torch.accelerator, torch.accelerator.memory), memory)
    changes.wrap(torch.backends.cuda, "is_built", lambda own: lambda: _is_users_call() or own())
    for name in ("range_push", "range_pop", "mark"):
        changes.replace(torch.cuda.nvtx, name, _always(0))
    if torch.version.cuda is None:  # by which libraries tell NVIDIA's GPUs from AMD's
        torch_streams.call_runtime("cudaRuntimeGetVersion", ctypes.byref(version := ctypes.c_int()))
        changes.replace(
            torch.version, "cuda", f"{version.value // 1000}.{version.value % 1000 // 10}"
        )
    # Only a build with CUDA has this one.
    raw_stream = "_cuda_getCurrentRawStream"
    patching.provide(changes.stack, torch._C, raw_stream, engine.stream)
    changes.wrap(torch.UntypedStorage, "clone", _cloning)
    changes.wrap(torch.serialization, "_package_registry", _with_restorer)
    changes.wrap(torch.autograd.profiler.profile, "__init__", _without_cupti)
    torch_collectives.install(changes)
    gaps.note_calls(changes, modelled={*stand_ins, *memory, *_FOLLOW_FROM_STAND_INS})
    changes.note_use()


def trial() -> None:
    x = torch.arange(32.0, device="cuda")
    expect_doubled(x, x + x)

"""Collectives on the emulator's tensors, which gloo does on the CPU. It stands in for NCCL too."""

import functools
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from fusecheck.adapters.changes import Changes

_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


def _through_cpu(operator: Any, *args: Any, **kwargs: Any) -> Any:
    originals: dict[torch.Tensor, torch.Tensor] = {}

    def on_cpu(tensor: torch.Tensor) -> torch.Tensor:
        originals[copy := tensor.detach().cpu()] = tensor
        return copy

    args, kwargs = tree_map_only(torch.Tensor, on_cpu, (args, kwargs))
    result = operator.redispatch(_ON_CPU, *args, **kwargs)
    for work in tree_leaves(result):
        if isinstance(work, torch.ScriptObject):
            torch.distributed.Work.unbox(work).wait()
    for copy, tensor in originals.items():
        if not torch.equal(copy, tensor.detach().cpu()):
            tensor.data.copy_(copy)
    return tree_map_only(torch.Tensor, lambda copy: originals.get(copy, copy), result)


def _override_collectives(changes: Changes) -> None:
    library = torch.library.Library("c10d", "IMPL")
    changes.stack.callback(library._destroy)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about overriding
        for name in torch._C._dispatch_get_all_op_names():
            if name.startswith("c10d::") and torch._C._dispatch_has_kernel_for_dispatch_key(
                name, "CPU"
            ):
                operator = torch._library.utils.lookup_op(name)
                library.impl(operator, functools.partial(_through_cpu, operator), "CUDA")


def install(changes: Changes) -> None:
    override_once = functools.cache(lambda: _override_collectives(changes))

    def with_gloo(position: int, make: Callable[..., Any]) -> Callable[..., Any]:
        def gloo(backend: Any) -> Any:
            return "gloo" if re.search("nccl", str(backend), re.IGNORECASE) else backend

        @functools.wraps(make)
        def make_group(*args: Any, **kwargs: Any) -> Any:
            override_once()
            kwargs.pop("device_id", None)
            if len(args) > position:
                return make(*args[:position], gloo(args[position]), *args[position + 1 :], **kwargs)
            backend = kwargs.pop("backend", None) or ("gloo" if position == 0 else None)
            return make(*args, backend=gloo(backend), **kwargs)

        return make_group

    if torch.distributed.is_available():
        for module in (torch.distributed, torch.distributed.distributed_c10d):
            changes.wrap(module, "init_process_group", functools.partial(with_gloo, 0))
            changes.wrap(module, "new_group", functools.partial(with_gloo, 2))

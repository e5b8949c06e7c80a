"""Does once, in the process that all answers are forked from, what each of them would repeat."""

import contextlib
import gc
import importlib.util
import os
import sys
import warnings
from pathlib import Path

import torch

from fusecheck.adapters.registry import Adapters
from fusecheck.targets.answers.task_sizes import OnDevice
from fusecheck.toolchain import engines, precompiled
from fusecheck.worker.host import install


def _import_shape_rules() -> None:
    """PyTorch imports them at their first use, which takes seconds."""
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False), torch.device("meta"), OnDevice("meta"):
        torch.nn.Conv1d(2, 2, 1)(torch.rand(2, 2, 2)).softmax(1).sum()


def _builds_extension(answer: str) -> bool:
    with contextlib.suppress(OSError):
        return b"cpp_extension" in Path(answer).read_bytes()
    return False


def warm_up(stack: contextlib.ExitStack, device: str, answers: list[str]) -> Adapters:
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)
    engine = engines.engine(device)
    os.register_at_fork(after_in_child=engine.drop_openmp_claim)
    adapters = install(stack, engine, device, builds=True)
    if importlib.util.find_spec("triton") is not None:
        importlib.import_module("triton.language.extra")
    if device == "emulator":  # each of these would start a GPU, which does not survive a fork
        engine.attach()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            adapters.prove()
        torch.cuda.synchronize()
        _import_shape_rules()
        if any(map(_builds_extension, answers)):
            importlib.import_module("torch.utils.cpp_extension")
            precompiled.provide()
    engine.drop_openmp_claim()
    gc.freeze()
    return adapters

"""A right and a wrong target for each launcher of runtime_targets.cu."""

import ctypes
import functools
import re
from pathlib import Path

import fusecheck
import torch

SOURCE = Path(__file__).with_suffix(".cu")
FLAGS = ["--default-stream", "per-thread"]
LIBRARY = ctypes.CDLL(
    fusecheck.load(
        "runtime_rules",
        SOURCE,
        extra_cuda_cflags=FLAGS,
        extra_ldflags=["-lcuda"],
        is_python_module=False,
    )
)


def launch(name, wrong, x):
    y, spare = torch.empty_like(x), torch.empty_like(x)
    addresses = [
        x.data_ptr(),
        y.data_ptr(),
        spare.data_ptr(),
        torch.cuda.current_stream().cuda_stream,
    ]
    getattr(LIBRARY, name)(ctypes.c_bool(wrong), *map(ctypes.c_void_p, addresses))
    return y


targets = [
    fusecheck.Target(
        name + "/wrong" * wrong,
        functools.partial(launch, name, wrong),
        lambda x: x + 1,
        "x[256] in 1.0..2.0",
        dtypes="float32",
        layouts="dense",
        backward=False,
        skip=["unvalidated"],
        graphs="graph" in name,
    )
    for name in re.findall(r"^LAUNCHER\((\w+)\)", SOURCE.read_text(), re.MULTILINE)
    for wrong in (False, True)
]

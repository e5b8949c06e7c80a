"""A right and a wrong target for each launcher of a CUDA file. All of them add one to x."""

import ctypes
import functools
import re

import fusecheck
import torch


def launch(function, wrong, x):
    y, spare = torch.empty_like(x), torch.empty_like(x)
    stream = torch.cuda.current_stream().cuda_stream
    addresses = [x.data_ptr(), y.data_ptr(), spare.data_ptr(), stream]
    function(ctypes.c_bool(wrong), *map(ctypes.c_void_p, addresses))
    return y


def targets_of(source, *flags):
    options = {"extra_cuda_cflags": list(flags), "extra_ldflags": ["-lcuda"]}
    library = ctypes.CDLL(fusecheck.load(source.stem, source, is_python_module=False, **options))
    return [
        fusecheck.Target(
            name + "/wrong" * wrong,
            functools.partial(launch, library[name], wrong),
            lambda x: x + 1,
            "x[256] in 1.0..2.0",
            dtypes="float32",
            layouts="dense",
            backward=False,
            skip=["unvalidated"],
            graphs="graph" in name,
        )
        for name in re.findall(r"^LAUNCHER\((\w+)\)", source.read_text(), re.MULTILINE)
        for wrong in (False, True)
    ]

"""Builds an answer's inline extension quickly: its host code with precompiled headers, and its
kernels with no headers of PyTorch's at all."""

import dataclasses
import functools
import re
import shlex
import subprocess
from pathlib import Path

from fusecheck.base import paths, state
from fusecheck.base.errors import UsageError
from fusecheck.toolchain import emulator_build, halves, locks, ninja
from fusecheck.toolchain.request import Request

# Tensors and bindings. The rest of torch/extension.h costs seconds even when it is precompiled.
_HEADER = """#include <cuda_runtime.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/types.h>
"""
_LEFT_OUT = ("extension.h", "torch.h", "all.h")
# What nvcc gives to host code.
_FOR_HOST = """extern "C" unsigned
__cudaPushCallConfiguration(dim3, dim3, size_t = 0, CUstream_st* = 0);
#undef __launch_bounds__
#define __launch_bounds__(...)
#include <math.h>
template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return a < b ? b : a; }
"""
# What PyTorch's headers give to kernels.
_FOR_DEVICE = "".join(
    f"#include <{name}>\n"
    for name in ("cassert", "cfloat", "climits", "cstdint", "cstdio", "limits")
)
_FOR_HALF_TYPES = """#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
namespace at { using namespace c10; }
"""


@functools.cache
def provide() -> Path:
    """The header, which has its compiled form beside it."""
    command = emulator_build.compile_command(
        Request("", (), (), (), (), (), None, True, False), "header.cpp"
    )
    command = [word for word in command if not word.startswith("-DTORCH_EXTENSION_NAME")]
    name = emulator_build.digest(
        repr((paths.torch_version()["__version__"], command, _HEADER)).encode()
    )
    folder = paths.cache_folder() / "precompiled" / name
    header = folder / "pytorch.h"
    with locks.building_in(folder, "PyTorch's headers"):
        _write(header, _HEADER)
        (folder / "torch").mkdir(exist_ok=True)
        for empty in _LEFT_OUT:
            _write(folder / "torch" / empty, "")
        script = shlex.join([*command, "-x", "c++-header", str(header), "-o", f"{header}.gch"])
        steps = ninja.Build(folder, [ninja.Step("pytorch.h.gch", script)])
        if steps.pending_scripts():
            state.notify("precompiling PyTorch's headers, once for all answers")
        if (errors := steps.run()) is not None:
            raise UsageError(f"PyTorch's headers do not compile:\n{errors}")
    return header


def _write(file: Path, text: str) -> None:
    if not file.exists() or file.read_text() != text:
        file.write_text(text)


def _instances(objects: list[Path], kernels: set[str]) -> str:
    """Of the templates that the host's half launches."""
    command = ["nm", "--undefined-only", "--demangle", "--format=just-symbols", *map(str, objects)]
    symbols = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    found = (re.match(r"void (?:\w+::)*(\w+)<", symbol) for symbol in symbols)
    return "".join(
        f"template __global__ {one.string};\n" for one in found if one and one[1] in kernels
    )


def is_inline(request: Request) -> bool:
    return [Path(source).name for source in request.sources] == ["main.cpp", "cuda.cu"]


def _with_header(request: Request) -> Request:
    # These would rule the precompiled form out, and do not change what the kernels do.
    kept = [w for w in emulator_build.words_in(request.cflags) if not re.match(r"-(O|g|std=)", w)]
    kept += [w for w in emulator_build.words_in(request.cuda_cflags) if re.match("-[DI].", w)]
    ours = ["-include", str(provide()), f"-I{provide().parent}"]
    return dataclasses.replace(request, cflags=(shlex.join([*ours, *kept]),))


def require_bindings(request: Request) -> None:
    """Raises a UsageError if they are plain and yet do not compile, which saves nvcc its minute."""
    names = re.findall(r"\b(?:torch|at|c10)\s*::\s*(\w+)", Path(request.sources[0]).read_text())
    if set(names) <= {"Tensor", "wrap_pybind_function"}:
        only_main = dataclasses.replace(_with_header(request), sources=request.sources[:1])
        emulator_build.compile_alone(only_main)


def in_halves(request: Request) -> Request:
    """The same inline extension, with its CUDA source divided. That may raise a UsageError."""
    main, source = map(Path, request.sources)
    device, host = halves.divided(source.read_text())
    host_file, device_file = source.with_name("host_half.cpp"), source.with_name("device_half.cu")
    first_line = '#line 1 "{}"\n'.format(re.sub(r'(["\\])', r"\\\1", str(source)))
    # Each source costs seconds even so. The bindings come first, and so see nothing of the rest.
    _write(host_file, f'#include "{main.name}"\n{_FOR_HOST}{first_line}{host}')
    quick = dataclasses.replace(
        _with_header(request),
        sources=(str(host_file),),
        cuda_cflags=(*request.cuda_cflags, "-static-global-template-stub=false"),
    )
    device += "\n" + _instances(emulator_build.compile_alone(quick), halves.kernel_names(device))
    has_half_types = re.search(r"[Hh]alf|[Bb][Ff]loat16", device) is not None
    _write(device_file, _FOR_DEVICE + _FOR_HALF_TYPES * has_half_types + first_line + device)
    return dataclasses.replace(quick, sources=(*quick.sources, str(device_file)))

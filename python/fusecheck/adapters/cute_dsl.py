"""Has CuTe DSL compile to PTX, and launch through the emulator."""

import functools
import re
import subprocess
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from fusecheck.adapters.changes import Changes, expect_doubled
from fusecheck.base import paths, state
from fusecheck.base.errors import UsageError
from fusecheck.base.imports import exists
from fusecheck.toolchain import compilers

_FAT_BINARY = b"\x50\xed\x55\xba"
_EMPTY_KERNEL = b".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry empty() { ret; }\0"


def _relinked(runtime: Path) -> Path:
    """Its shared runtime holds a static CUDA runtime. The archive beside it has only the calls."""
    archive = runtime.with_name("libcuda_dialect_runtime_static.a")
    key = repr((archive, archive.stat().st_mtime_ns, paths.libraries)).encode()
    library = paths.cache_folder() / "cute" / f"runtime-{zlib.crc32(key):08x}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            command = compilers.link_command([paths.libraries])
            command += ["-Wl,-Bsymbolic,--whole-archive", str(archive), "-Wl,--no-whole-archive"]
            command += ["-lfusecheck_emulator", "-o", f"{folder}/linked"]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise UsageError(f"CuTe DSL's runtime does not link:\n{done.stderr}")
            Path(folder, "linked").rename(library)
    return library


def _embed(ir: Any, code: Any, ptx: bytes) -> None:
    """Puts the PTX in place of the fat binary that the host code loads."""
    for operation in code.body.operations:
        attributes = operation.attributes
        if operation.operation.name != "llvm.mlir.global" or "value" not in attributes:
            continue
        if getattr(attributes["value"], "value_bytes", b"").startswith(_FAT_BINARY):
            with code.context:
                attributes["value"] = ir.StringAttr.get(ptx + b"\0")
                array = ir.Type.parse(f"!llvm.array<{len(ptx) + 1} x i8>")
                attributes["global_type"] = ir.TypeAttr.get(array)


def _keeping_ptx(ir: Any, plain: Callable[..., Any]) -> Callable[..., Any]:
    def compile_to_ptx(self: Any, code: Any, pipeline: str, *args: Any, **kwargs: Any) -> Any:
        with state.compiling(), tempfile.TemporaryDirectory() as folder:
            option = f"cubin-format=bin dump-ptx-path='{folder}/kernels'"
            pipeline = re.sub(r"dump-ptx-path='[^']*'", "", pipeline)
            done = plain(self, code, pipeline.replace("cubin-format=bin", option), *args, **kwargs)
            # With several, the machine code stays, and the emulator says that it has no PTX.
            if len(files := list(Path(folder).glob("*.ptx"))) == 1:
                _embed(ir, code, files[0].read_bytes())
            return done

    return compile_to_ptx


def _with_relinked_runtime(plain: Callable[..., Any]) -> Callable[..., list[str]]:
    return lambda *args, **kwargs: [
        str(_relinked(Path(file))) if file.endswith("libcute_dsl_runtime.so") else file
        for file in plain(*args, **kwargs)
    ]


def _empty_kernel(info: Any) -> Any:
    """The DSL asks for the occupancy of an empty kernel, which it would load as machine code."""
    from cuda.bindings import driver

    module = info._checkCudaErrors(driver.cuModuleLoadData(_EMPTY_KERNEL))
    return info._checkCudaErrors(driver.cuModuleGetFunction(module, b"empty"))


def install(changes: Changes) -> None:
    def keep_ptx(module: Any) -> None:
        changes.wrap(module.Compiler, "compile", functools.partial(_keeping_ptx, module.ir))

    def replace_runtime(module: Any) -> None:
        changes.wrap(module.BaseDSL, "get_shared_libs", _with_relinked_runtime)
        changes.note_use()

    def replace_listed_runtime(module: Any) -> None:
        """FlashAttention loads what this lists for the whole process."""
        if hasattr(module, "find_runtime_libraries"):
            changes.wrap(module, "find_runtime_libraries", _with_relinked_runtime)

    def replace_empty_kernel(module: Any) -> None:
        changes.replace(module.HardwareInfo, "_get_device_function", _empty_kernel)

    def answer_for(runtime: Any) -> None:
        """cuda-python has a static runtime too, of which the DSL needs only these."""
        success = runtime.cudaError_t(0)
        changes.replace(runtime, "cudaGetDeviceCount", lambda: (success, 1))
        changes.replace(runtime, "cudaLibraryUnload", lambda _: (success,))

    if not exists("cutlass.cute"):
        return  # CUTLASS's older Python interface has the same name
    changes.when_imported("cutlass.base_dsl.compiler", keep_ptx)
    changes.when_imported("cutlass.base_dsl.dsl", replace_runtime)
    changes.if_ever_imported("cutlass.cute.runtime", replace_listed_runtime)
    changes.if_ever_imported("cutlass.utils.hardware_info", replace_empty_kernel)
    changes.if_ever_imported("cuda.bindings.runtime", answer_for)


def trial() -> None:
    from cutlass import cute
    from cutlass.cute.runtime import from_dlpack

    from fusecheck.adapters.cute_trial import launch

    x = torch.arange(32.0, device="cuda")
    y = torch.empty_like(x)
    tensors = [from_dlpack(tensor) for tensor in (x, y)]
    cute.compile(launch, *tensors)(*tensors)
    expect_doubled(x, y)

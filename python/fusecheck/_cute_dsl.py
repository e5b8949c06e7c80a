"""Has CuTe DSL compile to PTX, and launch through the emulator."""

import contextlib
import os
import re
import subprocess
import tempfile
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _install, _state, _toolchain
from ._errors import UsageError
from ._imports import when_imported

_FAT_BINARY = b"\x50\xed\x55\xba"


def _relinked(runtime: Path) -> Path:
    """Its shared runtime holds a static CUDA runtime. The archive beside it has only the calls."""
    archive = runtime.with_name("libcuda_dialect_runtime_static.a")
    key = repr((archive, archive.stat().st_mtime_ns, _install.libraries)).encode()
    library = _install.cache_folder() / "cute" / f"runtime-{zlib.crc32(key):08x}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            command = _toolchain.link_command([_install.libraries])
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


def set_variables() -> None:
    """The DSL reads them as it is imported, which may be before PyTorch is."""
    # Its cache would hold PTX in place of machine code, so no GPU may read it.
    os.environ["CUTE_DSL_CACHE_DIR"] = str(_install.cache_folder() / "cute" / "kernels")
    os.environ.setdefault("CUTE_DSL_LINEINFO", "1")


def install(stack: contextlib.ExitStack) -> None:
    def keep_ptx(module: Any) -> None:
        plain = module.Compiler.compile

        def compile_to_ptx(self: Any, code: Any, pipeline: str, *args: Any, **kwargs: Any) -> Any:
            with _state.compiling(), tempfile.TemporaryDirectory() as folder:
                option = f"cubin-format=bin dump-ptx-path='{folder}/kernels'"
                pipeline = re.sub(r"dump-ptx-path='[^']*'", "", pipeline)
                done = plain(
                    self, code, pipeline.replace("cubin-format=bin", option), *args, **kwargs
                )
                # With several, the machine code stays, and the emulator says that it has no PTX.
                if len(files := list(Path(folder).glob("*.ptx"))) == 1:
                    _embed(module.ir, code, files[0].read_bytes())
                return done

        _state.patch(stack, module.Compiler, "compile", compile_to_ptx)

    def replace_runtime(module: ModuleType) -> None:
        plain = module.BaseDSL.get_shared_libs

        def get_shared_libs(*args: Any, **kwargs: Any) -> list[str]:
            return [
                str(_relinked(Path(file))) if file.endswith("libcute_dsl_runtime.so") else file
                for file in plain(*args, **kwargs)
            ]

        _state.patch(stack, module.BaseDSL, "get_shared_libs", get_shared_libs)

    def answer_for(runtime: Any) -> None:
        """cuda-python has a static runtime too, of which the DSL needs only these."""
        success = runtime.cudaError_t(0)
        _state.patch(stack, runtime, "cudaGetDeviceCount", lambda: (success, 1))
        _state.patch(stack, runtime, "cudaLibraryUnload", lambda _: (success,))

    set_variables()
    when_imported(stack, "cutlass.base_dsl.compiler", keep_ptx)
    when_imported(stack, "cuda.bindings.runtime", answer_for)
    when_imported(stack, "cutlass.base_dsl.dsl", replace_runtime)

"""The variables that libraries read as they are imported, when their kernels are for the emulator.

Their caches then hold PTX in place of machine code, so no real GPU may read them.
"""

import os
import sys
from pathlib import Path

from fusecheck.base import paths
from fusecheck.toolchain import compilers

_CACHES_OF_BUILDERS = ("TVM_FFI_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE", "TILELANG_CACHE_DIR")
_OTHER_CACHES = (
    "CUDA_CACHE_PATH",
    "CUTE_DSL_CACHE_DIR",
    "FUSECHECK_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
)


def own_cache(variable: str, name: str) -> Path:
    """Inside the folder that the user has named there, or else inside fusecheck's."""
    given = os.environ.get(variable)
    return Path(given, "fusecheck") if given else paths.cache_folder() / name


def set_for_cute_dsl() -> None:
    os.environ["CUTE_DSL_CACHE_DIR"] = str(paths.cache_folder() / "cute" / "kernels")
    os.environ.setdefault("CUTE_DSL_LINEINFO", "1")


def set_for_builders(architecture: int) -> None:
    """Asks for PTX from TVM-FFI, FlashInfer and whatever else runs nvcc."""
    name = f"{architecture}{'a' * (architecture >= 90)}"
    os.environ[compilers.APPENDED] = (
        f"{compilers.users_flags} -gencode=arch=compute_{name},code=compute_{name} -lineinfo"
    )
    for variable in ("TVM_FFI_CUDA_ARCH_LIST", "FLASHINFER_CUDA_ARCH_LIST"):
        os.environ[variable] = f"{architecture // 10}.{name.removeprefix(str(architecture // 10))}"
    for variable in _CACHES_OF_BUILDERS:
        os.environ[variable] = str(own_cache(variable, "builders") / f"sm_{name}")
    set_for_cute_dsl()


def move_caches(folder: Path) -> None:
    """Has every compiler and builder keep what it makes in there, also those already imported."""
    for variable in (*_CACHES_OF_BUILDERS, *_OTHER_CACHES):
        os.environ[variable] = str(folder / variable.lower())
    if (triton := sys.modules.get("triton")) is not None:
        triton.knobs.cache.dir = os.environ["TRITON_CACHE_DIR"]

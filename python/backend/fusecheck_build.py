"""The build backend: scikit-build-core, once conda-forge's C++ libraries are in a temporary folder.

It needs a C++ compiler, and neither PyTorch, nvcc nor root.
"""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import Any

import rattler
from scikit_build_core import build

Settings = dict[str, Any] | None

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
get_requires_for_build_wheel = build.get_requires_for_build_wheel
get_requires_for_build_editable = build.get_requires_for_build_editable
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel
prepare_metadata_for_build_editable = build.prepare_metadata_for_build_editable

_LIBRARIES = ["cereal", "cli11", "eigen", "fmt", "lz4-c", "nlohmann_json", "rapidcheck", "zstd"]
_LIBRARIES += ["compiler-rt_linux-64 19.*"]  # for libFuzzer
# The emulator implements what these declare.
_LIBRARIES += ["cuda-cudart-dev 13.0.*", "cuda-crt-dev_linux-64 13.0.*"]


async def _install_libraries(prefix: str) -> None:
    packages = await rattler.solve(
        ["conda-forge"], _LIBRARIES, virtual_packages=rattler.VirtualPackage.detect()
    )
    # What they depend on would hide the system's own headers, such as iconv.h.
    wanted = (*_LIBRARIES, "compiler-rt", "cuda-")
    packages = [package for package in packages if package.name.normalized.startswith(wanted)]
    await rattler.install(packages, prefix, show_progress=False)


@contextlib.contextmanager
def _with_libraries(given: Settings) -> Iterator[dict[str, Any]]:
    """With CMAKE_PREFIX_PATH among pip's settings, they are there, and nothing is fetched."""
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    setting = "cmake.define.CMAKE_PREFIX_PATH"
    with tempfile.TemporaryDirectory(prefix="fusecheck-build-") as prefix:
        if setting not in (given or {}):
            asyncio.run(_install_libraries(prefix))
        yield {setting: f"{prefix};{prefix}/targets/x86_64-linux"} | (given or {})


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with _with_libraries(config_settings) as settings:
        return str(build.build_wheel(wheel_directory, settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with _with_libraries(config_settings) as settings:
        return str(build.build_editable(wheel_directory, settings, metadata_directory))

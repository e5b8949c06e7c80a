"""In a wheel, compiles the parts that depend on PyTorch when they are first needed, and keeps them.

cmake/parts.json has their sources and flags, for a checkout's CMake files too.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import zlib
from pathlib import Path

from fusecheck.base import paths, state
from fusecheck.base.errors import UsageError
from fusecheck.toolchain import compilers, locks, ninja

BUILTINS = "libfusecheck_builtins.so"
_WORKER = "libfusecheck_worker.so"
_OLDEST_TORCH = (2, 11)


class _Steps:
    """They work in a scratch folder, for libraries that will lie in `home`."""

    def __init__(self, scratch: Path, home: Path) -> None:
        self.scratch, self.home = scratch, home
        self.source = paths.libraries / "source"
        self.includes = [f"-I{self.source}", f"-I{self.source}/harness/api"]
        self.table = json.loads((self.source / "parts.json").read_text())
        self.all: list[ninja.Step] = []

    def files(self, part: str) -> list[Path]:
        def matches(key: str) -> list[Path]:
            patterns = self.table["parts"][part].get(key, [])
            return [file for pattern in patterns for file in sorted(self.source.glob(pattern))]

        return [file for file in matches("sources") if file not in matches("except")]

    def flags(self, part: str, language: str) -> list[str]:
        return [*self.table["flags"][language], *self.table["parts"][part]["flags"]]

    def compile(self, part: str, more_flags: list[str]) -> str:
        """All its files in one go, since ATen's headers take most of the time."""
        name = f"{part}.o"
        command = [*compilers.host_compiler(), "-std=c++20", "-fPIC", "-DNDEBUG", "-w"]
        command += [*self.includes, *self.flags(part, "CXX"), *more_flags]
        command += compilers.as_system_headers(compilers.torch_headers())
        command += [word for file in self.files(part) for word in ("-include", str(file))]
        command += ["-c", "-x", "c++", os.devnull, "-o", str(self.scratch / name)]
        self.all.append(ninja.Step(name, shlex.join(command)))
        return name

    def compile_cuda(self, part: str, nvcc: Path, *more: str) -> list[str]:
        names = []
        for file in self.files(part):
            names.append(f"{file.parent.name}-{file.stem}.o")
            command = [str(nvcc), "-std=c++17", "-DNDEBUG", "-Xcompiler=-fPIC", *self.includes]
            command += [*self.flags(part, "CUDA"), "-gencode=arch=compute_80,code=compute_80"]
            command += [*more, "-c", str(file), "-o", str(self.scratch / names[-1])]
            self.all.append(ninja.Step(names[-1], shlex.join(command)))
        return names

    def link(self, name: str, inputs: list[str], libraries: list[str]) -> None:
        folders = [self.home, paths.libraries, paths.torch_folder() / "lib"]
        command = [*compilers.link_command(folders), f"-Wl,-soname,{name}"]
        command += ["-Wl,--disable-new-dtags", *(str(self.scratch / each) for each in inputs)]
        command += [*libraries, "-ltorch_cpu", "-lc10", "-ldl", "-o", str(self.scratch / name)]
        self.all.append(ninja.Step(name, shlex.join(command), tuple(inputs)))


def _core() -> list[str]:
    return ["-lfusecheck_core", *map(str, paths.libraries.glob("libfmt.so*"))]


def _cuda_folders() -> list[Path]:
    """NVIDIA's wheels, which PyTorch's own brings along, and else a toolkit."""
    packages = {paths.torch_folder().parent, Path(sysconfig.get_path("purelib"))}
    folders = [each for site in sorted(packages) for each in sorted(site.glob("nvidia/*"))]
    folders.sort(key=lambda folder: folder.name == "cu13")  # CUDA 12 needs only its crt/
    nvcc = compilers.find_nvcc()
    return folders + ([nvcc.parents[1]] if nvcc else [])


def _runtime_in(folders: list[Path]) -> list[str]:
    for folder in folders:
        for file in sorted(folder.glob("lib*/libcudart.so.*")):
            return [str(file), f"-Wl,-rpath,{file.parent}"]
    raise UsageError("fusecheck finds no libcudart.so; set CUDA_HOME")


def _add_engine(steps: _Steps, device: str) -> None:
    flags = []
    libraries = ["-lfusecheck_emulator_device", "-lfusecheck_emulator"]
    if device == "cuda":
        flags = compilers.as_system_headers([folder / "include" for folder in _cuda_folders()])
        libraries = ["-ltorch_cuda", "-lc10_cuda", *_runtime_in(_cuda_folders())]
    objects = [steps.compile(f"python_{device}", []), steps.compile(f"device_{device}", flags)]
    steps.link(f"_{device}.so", [*objects, _WORKER], [*libraries, *_core(), "-ltorch_python"])


def _nvcc_for_builtins() -> Path:
    if compilers.find_nvcc() is None:
        folder = compilers.own_cuda_folder()
        state.notify(f"the built-in kernels need nvcc; installing it with pip into {folder}")
        install = [sys.executable, "-m", "pip", "install", "-q", "--target", str(folder)]
        # The release whose runtime the emulator was built against.
        subprocess.run([*install, f"{compilers.NVCC_PACKAGES}==13.0.*"], stdout=sys.stderr)
    return compilers.nvcc()


def _add_builtins(steps: _Steps) -> None:
    nvcc = _nvcc_for_builtins()
    objects = [steps.compile(part, []) for part in ("operations", "specimens")]
    objects += [*steps.compile_cuda("kernels", nvcc), *steps.compile_cuda("hopper_kernels", nvcc)]
    known = subprocess.run([nvcc, "--list-gpu-arch"], capture_output=True, text=True).stdout.split()
    blackwell = ["-gencode=arch=compute_100a,code=[compute_100a,sm_100a]"] * (
        "compute_100" in known
    )
    objects += steps.compile_cuda("blackwell_kernels", nvcc, *blackwell)
    steps.link(BUILTINS, [*objects, _WORKER], _runtime_in([nvcc.parents[1]]))


def _seal_of(library: Path) -> Path:
    """Its name holds the library's checksum."""
    return library.with_suffix(f".{zlib.crc32(library.read_bytes()):08x}")


def _is_whole(library: Path) -> bool:
    return library.exists() and _seal_of(library).exists()


def _build(name: str, folder: Path, what: str) -> None:
    version = paths.torch_version()["__version__"]
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_TORCH:
        raise UsageError(f"fusecheck needs PyTorch 2.11 or later, and this is {version}")
    if not (headers := Path(sysconfig.get_path("include"))).joinpath("Python.h").exists():
        raise UsageError(f"{headers} has no Python.h; on Debian, install python3-dev")
    missing = [each for each in (_WORKER, name) if not _is_whole(folder / each)]
    for damaged in (folder / each for each in missing if (folder / each).exists()):
        state.notify(f"{damaged} is damaged, and is built again")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        steps = _Steps(Path(scratch), folder)
        if _WORKER in missing:
            steps.link(_WORKER, [steps.compile("worker", [])], _core())
        else:
            Path(scratch, _WORKER).symlink_to(folder / _WORKER)
        if name in missing and name == BUILTINS:
            _add_builtins(steps)
        elif name in missing:
            _add_engine(steps, name.removeprefix("_").removesuffix(".so"))
        state.notify(f"compiling {what} for PyTorch {version}, once, into {folder}")
        build = ninja.Build(Path(scratch), steps.all, log=folder / "build.log")
        if (cause := build.run()) is not None:
            raise UsageError(f"{what} did not compile:\n{cause}{compilers.advice_on_compiler()}")
        for built in (Path(scratch, each) for each in missing):
            (folder / _seal_of(built).name).touch()
            built.rename(folder / built.name)


@functools.cache
def provide(name: str) -> Path:
    """`name` is _emulator.so, _cuda.so or BUILTINS."""
    torch = paths.torch_version()
    key = [paths.build()["id"], paths.libraries, paths.torch_folder(), sys.version]
    key += [torch["__version__"], torch["cuda"], torch["git_version"]]
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    folder = paths.cache_folder() / "adapters" / f"{torch['__version__']}-{digest}"
    what = "the built-in kernels" if name == BUILTINS else "its adapter"

    def is_ready() -> bool:
        return _is_whole(folder / _WORKER) and _is_whole(folder / name)

    try:
        if not is_ready():
            with locks.building_in(folder, what):
                if not is_ready():
                    _build(name, folder, what)
    except OSError as error:
        raise UsageError(
            f"cannot use {folder}: {error.strerror}; FUSECHECK_CACHE_DIR names another folder"
        ) from error
    return folder / name

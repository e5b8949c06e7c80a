"""In a wheel, compiles the parts that depend on PyTorch when they are first needed, and keeps them.

The CMake files build the same libraries for a checkout.
"""

import fcntl
import hashlib
import os
import runpy
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from . import _install, _ninja, _state, _toolchain
from ._errors import UsageError

BUILTINS = "libfusecheck_builtins.so"
_WORKER = "libfusecheck_worker.so"
_OLDEST_TORCH = (2, 11)


class _Steps:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.source = _install.libraries / "source"
        self.includes = [f"-I{self.source}", f"-I{self.source}/harness/api"]
        self.all: list[_ninja.Step] = []

    def files(self, *patterns: str) -> list[Path]:
        found = (file for pattern in patterns for file in sorted(self.source.glob(pattern)))
        return [file for file in found if file.name != "worker_main.cpp"]

    def compile(self, name: str, files: list[Path], flags: list[str]) -> str:
        """All in one go, since ATen's headers take most of the time."""
        command = [*_toolchain.host_compiler(), "-std=c++20", "-fPIC", "-ffp-contract=off", "-w"]
        command += ["-DNDEBUG", *self.includes, *flags]
        command += _toolchain.as_system_headers(_toolchain.torch_headers())
        command += [word for file in files for word in ("-include", str(file))]
        command += ["-c", "-x", "c++", os.devnull, "-o", str(self.folder / name)]
        self.all.append(_ninja.Step(name, shlex.join(command)))
        return name

    def link(self, name: str, inputs: list[str], libraries: list[str]) -> None:
        """The file appears whole or not at all, since other processes only look for it."""
        output = self.folder / name
        folders = [self.folder, _install.libraries, _install.torch_folder() / "lib"]
        command = [*_toolchain.link_command(folders), f"-Wl,-soname,{name}"]
        command += ["-Wl,--disable-new-dtags", *(str(self.folder / each) for each in inputs)]
        command += [*libraries, "-ltorch_cpu", "-lc10", "-ldl", "-o", f"{output}.partial"]
        rename = ["mv", f"{output}.partial", str(output)]
        script = f"{shlex.join(command)} && {shlex.join(rename)}"
        self.all.append(_ninja.Step(name, script, tuple(inputs)))


def _core() -> list[str]:
    return ["-lfusecheck_core", *map(str, _install.libraries.glob("libfmt.so*"))]


def _cuda_folders() -> list[Path]:
    """NVIDIA's wheels, which PyTorch's own brings along, and else a toolkit."""
    packages = {_install.torch_folder().parent, Path(sysconfig.get_path("purelib"))}
    folders = [each for site in sorted(packages) for each in sorted(site.glob("nvidia/*"))]
    folders.sort(key=lambda folder: folder.name == "cu13")  # CUDA 12 needs only its crt/
    nvcc = _toolchain.find_nvcc()
    return folders + ([nvcc.parents[1]] if nvcc else [])


def _runtime_in(folders: list[Path]) -> list[str]:
    for folder in folders:
        for file in sorted(folder.glob("lib*/libcudart.so.*")):
            return [str(file), f"-Wl,-rpath,{file.parent}"]
    raise UsageError("fusecheck finds no libcudart.so; set CUDA_HOME")


def _add_engine(steps: _Steps, device: str) -> None:
    files = steps.files(
        f"harness/torch/{'emulated' if device == 'emulator' else 'cuda'}/*.cpp",
        *(
            f"harness/torch/python/{name}.cpp"
            for name in ("signatures", "worker", f"{device}_module")
        ),
    )
    flags = ["-Og", "-fvisibility=hidden"]
    libraries = ["-lfusecheck_emulator_device", "-lfusecheck_emulator"]
    if device == "cuda":
        flags += _toolchain.as_system_headers([folder / "include" for folder in _cuda_folders()])
        libraries = ["-ltorch_cuda", "-lc10_cuda", *_runtime_in(_cuda_folders())]
    module = steps.compile(f"{device}.o", files, flags)
    steps.link(f"_{device}.so", [module, _WORKER], [*libraries, *_core(), "-ltorch_python"])


def _nvcc_for_builtins() -> Path:
    if _toolchain.find_nvcc() is None:
        folder = _toolchain.own_cuda_folder()
        _state.notify(f"the built-in kernels need nvcc; installing it with pip into {folder}")
        install = [sys.executable, "-m", "pip", "install", "-q", "--target", str(folder)]
        subprocess.run([*install, _toolchain.NVCC_PACKAGES], stdout=sys.stderr, check=False)
    return _toolchain.nvcc()


def _add_builtins(steps: _Steps) -> None:
    nvcc = _nvcc_for_builtins()
    specimens = steps.files("kernels/specimens/*.cpp")
    operations = [file for file in steps.files("kernels/*/*.cpp") if file not in specimens]
    objects = [steps.compile("operations.o", operations, ["-O0"])]
    objects.append(steps.compile("specimens.o", specimens, ["-O0"]))
    for file in steps.files("kernels/*/*.cu"):
        objects.append(f"{file.parent.name}-{file.stem}.o")
        command = [str(nvcc), "-std=c++17", "-O3", "-DNDEBUG", "-lineinfo", "-Xcompiler=-fPIC"]
        command += ["--expt-relaxed-constexpr", "-gencode=arch=compute_80,code=compute_80"]
        if file.name.endswith("_sm90.cu"):
            command.append("-gencode=arch=compute_90a,code=[compute_90a,sm_90a]")
        command += [*steps.includes, "-c", str(file), "-o", str(steps.folder / objects[-1])]
        steps.all.append(_ninja.Step(objects[-1], shlex.join(command)))
    steps.link(BUILTINS, [*objects, _WORKER], _runtime_in([nvcc.parents[1]]))


def _build(name: str, folder: Path, version: str) -> None:
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_TORCH:
        raise UsageError(f"fusecheck needs PyTorch 2.11 or later, and this is {version}")
    if not (headers := Path(sysconfig.get_path("include"))).joinpath("Python.h").exists():
        raise UsageError(f"{headers} has no Python.h; on Debian, install python3-dev")
    steps = _Steps(folder)
    worker = steps.files("harness/torch/*.cpp", "harness/torch/reference/*.cpp")
    steps.link(_WORKER, [steps.compile("worker.o", worker, ["-Og"])], _core())
    if name == BUILTINS:
        _add_builtins(steps)
    else:
        _add_engine(steps, name.removeprefix("_").removesuffix(".so"))
    what = "the built-in kernels" if name == BUILTINS else "its adapter"
    _state.notify(
        f"compiling {what} for PyTorch {version}, once, into {folder}; "
        "it takes a minute or two on 2 cores"
    )
    if (errors := _ninja.Build(folder, steps.all).run()) is not None:
        raise UsageError(f"{what} did not compile; it needs g++ 12 or later:\n{errors}")


def provide(name: str) -> Path:
    """`name` is _emulator.so, _cuda.so or BUILTINS."""
    described = runpy.run_path(str(_install.torch_folder() / "version.py"))
    version = described["__version__"]
    key = [_install.build()["id"], _install.libraries, _install.torch_folder(), sys.version]
    key += [version, described["cuda"], described["git_version"]]
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    folder = _install.cache_folder() / "adapters" / f"{version}-{digest}"
    if not (folder / name).exists():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not (folder / name).exists():
                    _build(name, folder, version)
        except OSError as error:
            raise UsageError(f"cannot use {folder}: {error}; set FUSECHECK_CACHE_DIR") from error
    return folder / name

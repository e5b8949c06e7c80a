"""Compiles an extension to PTX, against stand-ins for LibTorch's CUDA headers, with a cache."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import torch

from . import _install, _state
from ._errors import UsageError
from ._extension import Request

# As torch.utils.cpp_extension passes them.
_NVCC_FLAGS = [
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
]
# The flags that choose an architecture or a runtime, each with its value.
_REPLACED = re.compile(
    r"--?(gencode|generate-code|arch|gpu-architecture|code|gpu-code|cudart)(=.*)?"
)
_MAX_ERROR_LINES = 40


def _nvcc() -> Path:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    wheel = Path(torch.__file__).parents[1] / "nvidia/cu13/bin/nvcc"
    places = [os.environ.get("CUDACXX"), home and f"{home}/bin/nvcc", shutil.which("nvcc")]
    for place in (*places, "/usr/local/cuda/bin/nvcc", wheel, _install.build()["nvcc"]):
        if place and os.access(place, os.X_OK):
            return Path(place).resolve()
    raise UsageError(
        "fusecheck.load needs nvcc; set CUDA_HOME, or run: "
        "pip install 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.*'"
    )


def _host_compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++"))


def _words(flags: tuple[str, ...]) -> list[str]:
    """PyTorch hands flags to a shell, so one string may hold several."""
    return [word for flag in flags for word in shlex.split(flag)]


def _device_flags(flags: tuple[str, ...]) -> list[str]:
    kept, words = [], iter(_words(flags))
    for word in words:
        if (match := _REPLACED.fullmatch(word)) is None:
            kept.append(word)
        elif match[2] is None:
            next(words, None)
    return kept


def _compile_command(request: Request, source: str) -> list[str]:
    nvcc = _nvcc()
    # conda keeps LibTorch at the top of the environment, and links to it from the package.
    root = (Path(torch.__file__).parent / "lib/libtorch_cpu.so").resolve().parents[1]
    headers = [root / "include", root / "include/torch/csrc/api/include"]
    headers += [
        Path(sysconfig.get_path("include")),
        nvcc.parents[1] / "include",
        nvcc.parents[1] / "include/cccl",
    ]
    flags = [f"-DTORCH_EXTENSION_NAME={request.name}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
    flags += [f"-I{path}" for path in (_install.libraries / "emulated", *request.include_paths)]
    flags += [
        word for path in dict.fromkeys(headers) if path.is_dir() for word in ("-isystem", str(path))
    ]
    if source.lower().endswith((".cu", ".cuh")):
        compiler = [
            str(nvcc),
            *_NVCC_FLAGS,
            "-gencode=arch=compute_80,code=compute_80",
            "-lineinfo",
            "-Xcompiler=-fPIC",
            "-x",
            "cu",
        ]
        own = _device_flags(request.cuda_cflags)
    else:
        compiler, own = [*_host_compiler(), "-fPIC"], _words(request.cflags)
    # PyTorch's newest headers need C++20, whatever standard the sources were written for.
    own = [word for word in own if not re.fullmatch(r"--?std=(c|gnu)\+\+1.", word)]
    standard = [] if any(word.lstrip("-").startswith("std=") for word in own) else ["-std=c++20"]
    return [*compiler, *standard, *flags, *own, "-c", source]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


@dataclass
class _Object:
    """One compiled source. It is current while no file that it read has changed."""

    file: Path
    command: list[str]

    @property
    def rule(self) -> Path:
        """The compiler's list of the files that it read."""
        return self.file.with_suffix(".d")

    @property
    def stamp(self) -> Path:
        """Holds the state in which it was compiled."""
        return self.file.with_suffix(".stamp")

    def state(self) -> str | None:
        try:
            rule = self.rule.read_text().replace("\\\n", " ").partition("\n")[0]
            paths = [
                re.sub(r"\\(.)", r"\1", word).replace("$$", "$")
                for word in re.findall(r"(?:\\.|\S)+", rule.partition(": ")[2])
            ]
            # By content, so that a fresh checkout with the same sources finds its objects.
            return _digest([hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in paths])
        except OSError:
            return None

    def is_current(self) -> bool:
        return self.file.exists() and self.stamp.exists() and self.stamp.read_text() == self.state()

    def full_command(self) -> list[str]:
        return [*self.command, "-o", str(self.file), "-MMD", "-MF", str(self.rule)]


def _run_all(request: Request, commands: list[list[str]]) -> None:
    jobs = int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0)))
    own_group = _state.notice_fd is None  # a worker's group is ended as a whole
    running: dict[subprocess.Popen[bytes], IO[bytes]] = {}
    try:
        while commands or running:
            while commands and len(running) < jobs:
                command, *commands = commands
                if request.verbose:
                    _state.notify(shlex.join(command))
                log: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
                running[
                    subprocess.Popen(
                        command,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        start_new_session=own_group,
                    )
                ] = log
            time.sleep(0.02)
            for process in [process for process in running if process.poll() is not None]:
                with running.pop(process) as log:
                    log.seek(0)
                    lines = log.read().decode(errors="replace").splitlines()
                if process.returncode != 0:
                    first = next(
                        (i for i, line in enumerate(lines) if re.search(r"\berror\b", line)), 0
                    )
                    shown = "\n".join(lines[max(first - 2, 0) :][:_MAX_ERROR_LINES])
                    raise UsageError(f"the extension {request.name} does not compile:\n{shown}")
    except FileNotFoundError as error:
        raise UsageError(
            f"fusecheck.load needs {error.filename}, which is not installed"
        ) from error
    finally:
        for process, log in running.items():
            with log, contextlib.suppress(ProcessLookupError):
                (os.killpg if own_group else os.kill)(process.pid, signal.SIGKILL)
            process.wait()


def _link_command(request: Request, objects: list[_Object]) -> list[str]:
    folders = [_install.libraries, Path(torch.__file__).parent / "lib"]
    libraries = [
        "fusecheck_emulator",
        "c10",
        "torch_cpu",
        *["torch_python"] * request.is_python_module,
    ]
    own = [
        word
        for word in _words(request.ldflags)
        if word not in ("-lcudart", "-lcuda", "-lc10_cuda", "-ltorch_cuda")
    ]
    return [
        *_host_compiler(),
        "-shared",
        *(str(entry.file) for entry in objects),
        *(word for folder in folders for word in (f"-L{folder}", f"-Wl,-rpath,{folder}")),
        *(f"-l{name}" for name in libraries),
        *own,
    ]


def build(request: Request) -> Path:
    """The shared library, whose name changes with its contents."""
    root = Path(request.build_directory or _install.cache_folder() / "extensions" / request.name)
    folder = root / "emulator"
    folder.mkdir(parents=True, exist_ok=True)
    stand_ins = _install.libraries / "emulated"
    version = torch.__version__, [path.read_text() for path in sorted(stand_ins.rglob("*.h"))]
    commands = [_compile_command(request, source) for source in request.sources]
    objects = [_Object(folder / f"{_digest(version, command)}.o", command) for command in commands]
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stale := [entry for entry in objects if not entry.is_current()]:
            _state.notify(f"building {request.name} for the emulator")
            for entry in stale:
                entry.stamp.unlink(missing_ok=True)
            _run_all(request, [entry.full_command() for entry in stale])
            for entry in stale:
                entry.stamp.write_text(entry.state() or "")
        link = _link_command(request, objects)
        library = (
            folder / f"{request.name}-{_digest(link, [entry.state() for entry in objects])}.so"
        )
        if not library.exists():
            _run_all(request, [[*link, "-o", str(folder / "partial")]])
            (folder / "partial").rename(library)
    return library

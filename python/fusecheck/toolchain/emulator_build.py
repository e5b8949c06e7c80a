"""Compiles an extension to PTX, against stand-ins for LibTorch's CUDA headers, with a cache."""

import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path

from fusecheck.base import paths, state
from fusecheck.base.errors import UsageError
from fusecheck.toolchain import architectures, compilers, engines, locks, ninja
from fusecheck.toolchain.request import Request

# As torch.utils.cpp_extension passes them.
_NVCC_FLAGS = [
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
]
# The emulator takes the place of these.
_CUDA_LIBRARIES = ("-lcudart", "-lcuda", "-lc10_cuda", "-ltorch_cuda")
# Their kernels have no PTX, so each of their functions becomes one that says so.
_CLOSED_LIBRARIES = "cudnn|cusparse|cusolver|cufft|curand"


def _is_cuda(source: str) -> bool:
    return source.lower().endswith((".cu", ".cuh"))


def words_in(flags: tuple[str, ...]) -> list[str]:
    """PyTorch hands flags to a shell, so one string may hold several."""
    return [word for flag in flags for word in shlex.split(flag)]


def compile_command(request: Request, source: str) -> list[str]:
    """The compiler and its flags, with no input or output yet."""
    nvcc = compilers.nvcc()
    headers = [nvcc.parents[1] / "include", nvcc.parents[1] / "include/cccl"]
    flags = [f"-DTORCH_EXTENSION_NAME={request.name}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
    flags += [f"-I{path}" for path in (paths.libraries / "emulated", *request.include_paths)]
    flags += compilers.as_system_headers(compilers.torch_headers() + headers)
    if _is_cuda(source):
        asked, user_flags = architectures.split_flags(words_in(request.cuda_cflags))
        chosen = architectures.choose(asked, engines.engine("emulator").gpu().architecture)
        compiler = [
            *("env", f"{compilers.APPENDED}={compilers.users_flags}", str(nvcc)),
            *_NVCC_FLAGS,
            f"-gencode=arch=compute_{chosen},code=compute_{chosen}",
            "-lineinfo",
            "-Xcompiler=-fPIC",
            "-x",
            "cu",
        ]
    else:
        compiler, user_flags = [*compilers.host_compiler(), "-fPIC"], words_in(request.cflags)
    # PyTorch's newest headers need C++20, whatever standard the sources were written for.
    user_flags = [word for word in user_flags if not re.fullmatch(r"--?std=(c|gnu)\+\+1.", word)]
    standard = (
        [] if any(word.lstrip("-").startswith("std=") for word in user_flags) else ["-std=c++20"]
    )
    return [*compiler, *standard, *flags, *user_flags]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _compile_step(request: Request, source: str, folder: Path) -> ninja.Step:
    command = compile_command(request, source)
    # The depfile leaves out system headers, so PyTorch's version stands for its own.
    name = digest(repr((paths.torch_version()["__version__"], command, source)).encode())
    output, depfile = str(folder / f"{name}.o"), str(folder / f"{name}.d")
    command += ["-MMD", "-MT", "object", "-MF", depfile, "-c"]
    if _is_cuda(source):
        # nvcc hands its input and its output to a shell, and writes its depfile, all without
        # escaping `$`. It does escape the files of -include.
        inputs = [os.devnull, "-include", source] if "$" in source else [source]
        compile_ = [*command, *inputs, "-o", output.replace("$", r"\$")]
        mend_depfile = ["sed", "-i", f"s|[$]|&&|g; s| {os.devnull}||", depfile]
        script = f"{shlex.join(compile_)} && {shlex.join(mend_depfile)}"
    else:
        script = shlex.join([*command, source, "-o", output])
    return ninja.Step(f"{name}.o", script, depfile=f"{name}.d")


def _is_replaced(flag: str) -> bool:
    return flag in _CUDA_LIBRARIES or re.match(f"-l({_CLOSED_LIBRARIES}|cudart)", flag) is not None


def _link_step(request: Request, objects: tuple[str, ...], folder: Path) -> ninja.Step:
    folders = [paths.libraries, paths.torch_folder() / "lib"]
    libraries = ["fusecheck_emulator", "c10", "torch_cpu"]
    libraries += ["torch_python"] if request.is_python_module else []
    command = [
        *compilers.link_command(folders),
        *("-fPIC", "-x", "c++", "-", "-x", "none"),  # the stubs
        *(str(folder / name) for name in objects),
        *(f"-l{name}" for name in libraries),
        *(word for word in words_in(request.ldflags) if not _is_replaced(word)),
    ]
    undefined = [
        "nm",
        "--undefined-only",
        "--portability",
        *(str(folder / name) for name in objects),
    ]
    stub = r'extern "C" int fusecheck_library_call(const char*); '
    stub += r'extern "C" [[gnu::visibility("hidden")]] int \1() '
    stub += r'{ return fusecheck_library_call("\1"); }'
    stubs = f"{shlex.join(undefined)} | sort -u | "
    stubs += shlex.join(["sed", "-En", rf"s/^(({_CLOSED_LIBRARIES})(Lt)?[A-Z]\w*) .*/{stub}/p"])
    output = f"{digest(repr((command, stubs)).encode())}.linked"
    command += ["-o", str(folder / output)]
    return ninja.Step(output, f"{stubs} | {shlex.join(command)}", objects)


def _named_copy(request: Request, linked: Path) -> Path:
    return linked.with_name(f"{request.name}-{digest(linked.read_bytes())}.so")


def _folder_of(request: Request) -> Path:
    root = Path(request.build_directory or paths.cache_folder() / "extensions" / request.name)
    return root / "emulator"


def compile_alone(request: Request) -> list[Path]:
    """The objects, which a later `build` with the same flags takes as they are."""
    folder = _folder_of(request)
    compiles = [_compile_step(request, source, folder) for source in request.sources]
    with locks.building_in(folder, f"the extension {request.name}"):
        if (errors := ninja.Build(folder, compiles).run()) is not None:
            raise UsageError(f"the extension {request.name} does not compile:\n{errors}")
    return [folder / step.output for step in compiles]


def build(request: Request) -> Path:
    """The shared library. Its name changes with its contents, since it may still be loaded."""
    asked, _ = architectures.split_flags(words_in(request.cuda_cflags))
    engines.engine("emulator").note_code_for(max(asked, default=(0, ""))[0])
    os.environ.setdefault("FUSECHECK_PTXAS", str(compilers.nvcc().with_name("ptxas")))
    folder = _folder_of(request)
    compiles = [_compile_step(request, source, folder) for source in dict.fromkeys(request.sources)]
    link = _link_step(request, tuple(step.output for step in compiles), folder)
    with locks.building_in(folder, f"the extension {request.name}"):
        steps = ninja.Build(folder, [*compiles, link])
        linked = folder / link.output
        if linked.exists() and not _named_copy(request, linked).exists():
            # Each library that was linked has such a copy, so this one has been damaged.
            for step in (*compiles, link):
                (folder / step.output).unlink(missing_ok=True)
        if scripts := steps.pending_scripts():
            state.notify(f"building {request.name} for the emulator")
        for script in scripts if request.verbose else []:
            state.notify(script)
        if (errors := steps.run()) is not None:
            raise UsageError(f"the extension {request.name} does not compile:\n{errors}")
        library = _named_copy(request, linked)
        if not library.exists() or library.read_bytes() != linked.read_bytes():
            Path(shutil.copy(linked, folder / "partial")).rename(library)
    return library

"""Runs every form on a GPU, and writes answers.txt. It needs only Python, ptxas and a driver."""

import ctypes
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import programs

ANSWERS = Path(__file__).with_name("answers.txt")


def assemble(form, architecture):
    """Machine code, or None if PTX has no such instruction."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.ptx").write_text(programs.ptx(form))
        command = [
            "ptxas",
            f"-arch={architecture}{'a' * form.name.startswith('sm_90a:')}",
            "test.ptx",
            "-o",
            "test.cubin",
        ]
        failed = subprocess.run(command, cwd=folder, capture_output=True).returncode
        return None if failed else Path(folder, "test.cubin").read_bytes()


class Gpu:
    def __init__(self):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        context, self.buffers = ctypes.c_void_p(), [ctypes.c_void_p(), ctypes.c_void_p()]
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        for buffer in self.buffers:
            self.call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(32 * programs.THREADS))
        name, major, minor = ctypes.create_string_buffer(100), ctypes.c_int(), ctypes.c_int()
        self.call("cuDeviceGetName", name, len(name), 0)
        self.call("cuDeviceComputeCapability", ctypes.byref(major), ctypes.byref(minor), 0)
        self.name, self.architecture = name.value.decode(), f"sm_{major.value}{minor.value}"

    def call(self, name, *arguments):
        if error := getattr(self.cuda, name)(*arguments):
            raise RuntimeError(f"{name} gives error {error}")

    def run(self, form, code):
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        given, results = (
            programs.operand_bytes(form),
            ctypes.create_string_buffer(8 * programs.THREADS),
        )
        pointers = (ctypes.c_void_p * 2)(*map(ctypes.addressof, self.buffers))
        self.call("cuModuleLoadData", ctypes.byref(module), code)
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"test")
        self.call("cuMemcpyHtoD_v2", self.buffers[0], given, ctypes.c_size_t(len(given)))
        self.call(
            "cuLaunchKernel", kernel, 1, 1, 1, programs.THREADS, 1, 1, 0, None, pointers, None
        )
        self.call("cuMemcpyDtoH_v2", results, self.buffers[1], ctypes.c_size_t(len(results)))
        self.call("cuModuleUnload", module)
        return programs.unpacked(results.raw)


def run_all(gpu):
    forms = list(programs.all_forms().values())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        codes = pool.map(lambda form: assemble(form, gpu.architecture), forms)
        return {
            form.name: gpu.run(form, code) for form, code in zip(forms, codes, strict=True) if code
        }


def write(gpu_name, results):
    forms = programs.all_forms()
    lines = [f"{name} {programs.answer(forms[name], found)}" for name, found in results.items()]
    ANSWERS.write_text(
        "\n".join([f"# {gpu_name}; python3 tests/conformance/record.py", *lines, ""])
    )


if __name__ == "__main__":
    gpu = Gpu()
    write(gpu.name, run_all(gpu))

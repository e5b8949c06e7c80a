"""Runs PTX in the emulator."""

import ctypes

import programs
from fusecheck.base import paths
from fusecheck.toolchain import engines

TO_DEVICE, TO_HOST = 1, 2


def launch(ptx, threads, given, size, blocks=1, cluster=1):
    """The `size` bytes that the kernel `test` makes of the given ones, or the text of a fault."""
    engine, runtime = engines.engine("emulator"), paths.emulator_runtime()
    buffers, results = [ctypes.c_void_p(), ctypes.c_void_p()], ctypes.create_string_buffer(size)
    for buffer, length in zip(buffers, (len(given), size), strict=True):
        runtime.cudaMalloc(ctypes.byref(buffer), ctypes.c_size_t(length))
    runtime.cudaMemcpy(buffers[0], given, ctypes.c_size_t(len(given)), TO_DEVICE)
    arguments = [buffer.value for buffer in buffers]
    engine.Kernel(ptx, "test").launch([blocks, 1, 1], threads, 0, arguments, 0, cluster)
    runtime.cudaMemcpy(results, buffers[1], ctypes.c_size_t(size), TO_HOST)
    for buffer in buffers:
        runtime.cudaFree(buffer)
    return engine.take_fault() or results.raw


def run(form):
    """A form's results, or the text of a fault."""
    threads = programs.THREADS
    results = launch(programs.ptx(form), threads, programs.operand_bytes(form), 8 * threads)
    return results if isinstance(results, str) else programs.unpacked(results)

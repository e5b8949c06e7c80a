"""Runs a form in the emulator."""

import ctypes

import programs
from fusecheck import _install


def run(form):
    """The results, or the text of a fault."""
    engine, runtime = _install.engine("emulator"), _install.emulator_runtime()
    given, size = programs.operand_bytes(form), 8 * programs.THREADS
    buffers = [ctypes.c_void_p(), ctypes.c_void_p()]
    for buffer, length in zip(buffers, (len(given), size), strict=True):
        runtime.cudaMalloc(ctypes.byref(buffer), ctypes.c_size_t(length))
    ctypes.memmove(buffers[0], given, len(given))
    kernel = engine.Kernel(programs.ptx(form), "test")
    kernel.launch([1, 1, 1], programs.THREADS, 0, [buffer.value for buffer in buffers], 0)
    results = programs.unpacked(ctypes.string_at(buffers[1], size))
    for buffer in buffers:
        runtime.cudaFree(buffer)
    return engine.take_fault() or results

"""Stand-ins for the graphs of `torch.cuda`."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from fusecheck.adapters.torch_streams import Stream, call_runtime, current_stream

_MODES = ["global", "thread_local", "relaxed"]


class CUDAGraph:
    """Each keeps the memory that was allocated for it, so no pool is shared."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self._graph = ctypes.c_void_p()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # Python may be exiting
            self.reset()

    def capture_begin(self, pool: object = None, capture_error_mode: str = "global") -> None:
        stream = current_stream().cuda_stream
        if stream == 0:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        call_runtime("cudaStreamBeginCapture", stream, _MODES.index(capture_error_mode))

    def capture_end(self) -> None:
        self.reset()
        call_runtime(
            "cudaStreamEndCapture", current_stream().cuda_stream, ctypes.byref(self._graph)
        )

    def replay(self) -> None:
        if not self._graph:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        # The emulator runs a graph as it is.
        call_runtime("cudaGraphLaunch", self._graph, current_stream().cuda_stream)

    def reset(self) -> None:
        call_runtime("cudaGraphDestroy", self._graph)
        self._graph = ctypes.c_void_p()

    def pool(self) -> tuple[int, int]:
        return 0, 1

    def instantiate(self) -> None:
        pass

    def register_generator_state(self, generator: object) -> None:
        pass


@contextlib.contextmanager
def graph(
    cuda_graph: CUDAGraph,
    pool: object = None,
    stream: Stream | None = None,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    call_runtime("cudaDeviceSynchronize")
    with stream or Stream():
        cuda_graph.capture_begin(pool, capture_error_mode)
        try:
            yield
        finally:
            cuda_graph.capture_end()


def stand_ins() -> dict[str, Any]:
    return {"CUDAGraph": CUDAGraph, "graph": graph, "graph_pool_handle": lambda: (0, 1)}

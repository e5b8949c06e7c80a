"""Stand-ins for the streams and events of `torch.cuda`."""

import contextlib
import ctypes
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch

from fusecheck.base import paths
from fusecheck.toolchain import engines

_NON_BLOCKING = 1
_OF_RECORDINGS = {401, *range(900, 909)}
_CUDA = 1  # as a c10::DeviceType


def call_runtime(name: str, *arguments: Any) -> None:
    """Faults are reported by the engine, so only the errors of a recording are raised."""
    words = (ctypes.c_void_p(word) if isinstance(word, int) else word for word in arguments)
    runtime = paths.emulator_runtime()
    if (error := getattr(runtime, name)(*words)) in _OF_RECORDINGS:
        runtime.cudaGetLastError()
        runtime.cudaGetErrorString.restype = ctypes.c_char_p
        raise RuntimeError(f"CUDA error: {runtime.cudaGetErrorString(error).decode()}")


def _new_handle(function: str, flags: int) -> int:
    handle = ctypes.c_void_p()
    call_runtime(function, ctypes.byref(handle), flags)
    return handle.value or 0


def engine() -> ModuleType:
    return engines.engine("emulator")


def _index_of(device: Any) -> int:
    index = torch.cuda._get_device_index(device, optional=True)
    return int(index if index >= 0 else engine().ordinal())


@contextlib.contextmanager
def _on(device: Any) -> Iterator[None]:
    """The runtime takes a null stream for the default one of the current device."""
    outer = engine().exchange_ordinal(_index_of(device))
    try:
        yield
    finally:
        engine().exchange_ordinal(outer)


class Event:
    def __init__(self, enable_timing: bool = False, *_: Any, **__: Any) -> None:
        self.cuda_event = _new_handle("cudaEventCreateWithFlags", 0)
        self.enable_timing = enable_timing

    def record(self, stream: "Stream | None" = None) -> None:
        stream = stream or current_stream()
        with _on(stream.device_index):
            call_runtime("cudaEventRecord", self.cuda_event, stream.cuda_stream)

    def wait(self, stream: "Stream | None" = None) -> None:
        stream = stream or current_stream()
        with _on(stream.device_index):
            call_runtime("cudaStreamWaitEvent", stream.cuda_stream, self.cuda_event, 0)

    def synchronize(self) -> None:
        call_runtime("cudaEventSynchronize", self.cuda_event)

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end: "Event") -> float:
        """So long that a benchmark which runs for a given time makes few calls."""
        if not (self.enable_timing and end.enable_timing):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        return 1000.0


class Stream(torch.Stream):  # type: ignore[misc]
    priority: int
    cuda_stream: int
    _outer: list[tuple[int, int]]

    def __new__(
        cls, device: Any = None, priority: int = 0, stream_id: int | None = None, **given: Any
    ) -> "Stream":
        index = _index_of(given.get("device_index", device))
        if stream_id is None:
            with _on(index):
                stream_id = _new_handle("cudaStreamCreateWithFlags", _NON_BLOCKING)
        stream: Stream = super().__new__(
            cls, stream_id=stream_id, device_index=index, device_type=_CUDA
        )
        stream.priority, stream.cuda_stream, stream._outer = priority, stream_id, []
        return stream

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __enter__(self) -> "Stream":
        self._outer.append((engine().stream(self.device_index), engine().ordinal()))
        _set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        stream, device = self._outer.pop()
        engine().set_stream(stream, self.device_index)
        engine().exchange_ordinal(device)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream.record_event())

    def synchronize(self) -> None:
        with _on(self.device_index):
            call_runtime("cudaStreamSynchronize", self.cuda_stream)

    def query(self) -> bool:
        self.synchronize()
        return True


def current_stream(device: object = None) -> Stream:
    return Stream(device, stream_id=engine().stream(_index_of(device)))


def _set_stream(stream: Stream) -> None:
    engine().exchange_ordinal(stream.device_index)
    engine().set_stream(stream.cuda_stream, stream.device_index)


def _synchronize(device: object = None) -> None:
    with _on(device):
        call_runtime("cudaDeviceSynchronize")


def stand_ins() -> dict[str, Any]:
    return {
        "get_sync_debug_mode": lambda: engine().sync_debug_level(),
        "set_sync_debug_mode": lambda mode: engine().set_sync_debug_level(
            ["default", "warn", "error"].index(mode) if isinstance(mode, str) else mode
        ),
        "synchronize": _synchronize,
        "Event": Event,
        "Stream": Stream,
        "ExternalStream": lambda handle, device=None: Stream(device, stream_id=handle),
        "current_stream": current_stream,
        "default_stream": lambda device=None: Stream(device, stream_id=0),
        "set_stream": _set_stream,
        "stream": lambda stream: stream or contextlib.nullcontext(),
    }

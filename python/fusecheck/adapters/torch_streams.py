"""Stand-ins for the streams and events of `torch.cuda`."""

import contextlib
import ctypes
from types import ModuleType
from typing import Any

import torch

from fusecheck.base import paths
from fusecheck.toolchain import engines

_NON_BLOCKING = 1


def call_runtime(name: str, *arguments: Any) -> None:
    """Faults are reported by the engine, so the error code is of no use here."""
    words = (ctypes.c_void_p(word) if isinstance(word, int) else word for word in arguments)
    getattr(paths.emulator_runtime(), name)(*words)


def _new_handle(function: str, flags: int) -> int:
    handle = ctypes.c_void_p()
    call_runtime(function, ctypes.byref(handle), flags)
    return handle.value or 0


def engine() -> ModuleType:
    return engines.engine("emulator")


class Event:
    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_event = _new_handle("cudaEventCreateWithFlags", 0)

    def record(self, stream: "Stream | None" = None) -> None:
        call_runtime("cudaEventRecord", self.cuda_event, (stream or current_stream()).cuda_stream)

    def wait(self, stream: "Stream | None" = None) -> None:
        call_runtime(
            "cudaStreamWaitEvent", (stream or current_stream()).cuda_stream, self.cuda_event, 0
        )

    def synchronize(self) -> None:
        call_runtime("cudaEventSynchronize", self.cuda_event)

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, _: "Event") -> float:
        """So long that a benchmark which runs for a given time makes few calls."""
        return 1000.0


class Stream:
    device = torch.device("cuda", 0)
    device_index = 0
    priority = 0

    def __init__(self, *_: Any, handle: int | None = None, **__: Any) -> None:
        self.cuda_stream = (
            _new_handle("cudaStreamCreateWithFlags", _NON_BLOCKING) if handle is None else handle
        )
        self.stream_id = self.cuda_stream
        self._outer: list[int] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream

    def __enter__(self) -> "Stream":
        self._outer.append(engine().stream())
        engine().set_stream(self.cuda_stream)
        return self

    def __exit__(self, *_: object) -> None:
        engine().set_stream(self._outer.pop())

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream.record_event())

    def synchronize(self) -> None:
        call_runtime("cudaStreamSynchronize", self.cuda_stream)

    def query(self) -> bool:
        self.synchronize()
        return True


def current_stream(device: object = None) -> Stream:
    return Stream(handle=engine().stream())


def stand_ins() -> dict[str, Any]:
    return {
        "synchronize": lambda device=None: call_runtime("cudaDeviceSynchronize"),
        "Event": Event,
        "Stream": Stream,
        "ExternalStream": lambda handle, device=None: Stream(handle=handle),
        "current_stream": current_stream,
        "default_stream": lambda device=None: Stream(handle=0),
        "set_stream": lambda stream: engine().set_stream(stream.cuda_stream),
        "stream": lambda stream: stream or contextlib.nullcontext(),
    }

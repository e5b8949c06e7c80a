"""Makes the processes in which an answer runs. harness/worker/remote.h has the judge's side."""

import contextlib
import json
import os
import select
import signal
import socket
import struct
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

_MAX_ORDER_BYTES = 1 << 17

# It takes what was ordered, and a stream to whoever has ordered it.
Serve = Callable[[Any, socket.socket], None]


def in_child(work: Callable[[], object]) -> int:
    """Forks, and returns the child's number. The child never comes back."""
    if child := os.fork():
        return child
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def close_all_but(*kept: int) -> None:
    """The standard three stay too."""
    for name in os.listdir("/proc/self/fd"):
        if int(name) > 2 and int(name) not in kept:
            with contextlib.suppress(OSError):  # the listing's own
                os.close(int(name))


def order(maker: socket.socket, what: Any) -> tuple[socket.socket, socket.socket]:
    """Asks `make_on_order` for a process.

    Returns a stream to it, and a socket that gives its wait status. Closing that one ends it.
    """
    (stream, their_stream), (life, their_life) = socket.socketpair(), socket.socketpair()
    with their_stream, their_life, contextlib.suppress(BrokenPipeError):
        socket.send_fds(
            maker, [json.dumps(what).encode()], [their_stream.fileno(), their_life.fileno()]
        )
    return stream, life


def _wait_for(child: int, life: socket.socket, life_line: int) -> int:
    # The time limit is for a child whose own children keep its life line open.
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if ready := select.select([life.fileno(), life_line], [], [], 0.1)[0]:
            if life.fileno() in ready:
                os.kill(child, signal.SIGKILL)
            return os.waitpid(child, 0)[1]
    return ended[1]


def _make(maker: socket.socket, serve: Serve, what: Any, descriptors: list[int]) -> None:
    stream, life = (socket.socket(fileno=descriptor) for descriptor in descriptors)
    life_line, held_by_child = os.pipe()

    def work() -> None:
        maker.close()
        life.close()
        serve(what, stream)

    with life, contextlib.suppress(OSError):
        with stream:
            child = in_child(work)
        os.close(held_by_child)
        life.send(struct.pack("i", _wait_for(child, life, life_line)))
    os.close(life_line)


def make_on_order(maker: socket.socket, serve: Serve) -> NoReturn:
    """One process at a time, until nobody can order any more."""
    while (received := socket.recv_fds(maker, _MAX_ORDER_BYTES, 2))[0]:
        _make(maker, serve, json.loads(received[0]), received[1])
    os._exit(0)

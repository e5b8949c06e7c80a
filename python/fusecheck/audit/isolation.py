"""Keeps the variations of a call from the command: from its processes, signals and files."""

import contextlib
import ctypes
import fcntl
import gc
import io
import mmap
import os
import re
import signal
import stat
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

_IN_MEMORY = ("/memfd:", "/dev/", "/proc/", "/sys/")  # CUDA may need these
_MAX_COPIED_BYTES = 64 << 20
_DATABASE = b"SQLite format 3"
_SHARED_MAPPING = re.compile(r"^(\w+)-(\w+) rw-s \S+ \S+ \d+ +(/(?!dev/nvidia).*)$", re.MULTILINE)
_MAP_FIXED = 0x10


def fork_away(engine: ModuleType, run: Callable[[], None]) -> int:
    """Runs it in a process that leads a group, and is no child of this one. Returns its number."""
    if process := engine.fork_orphan():
        return max(int(process), 0)
    try:
        gc.freeze()  # collecting would copy every page, and run the command's finalizers
        warnings.simplefilter("ignore")
        run()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def drop_signals() -> None:
    """The command's handlers and its alarm."""
    signal.setitimer(signal.ITIMER_REAL, 0)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)) or number == signal.SIGCHLD:
            with contextlib.suppress(ValueError):  # only the main thread may
                signal.signal(number, signal.SIG_DFL)


def _open_descriptors() -> set[int]:
    listed = os.listdir("/proc/self/fd")  # one is that of the listing itself
    return {int(name) for name in listed if os.path.lexists(f"/proc/self/fd/{name}")}


def _copy_of(file: int) -> int:
    with tempfile.TemporaryFile() as copy:
        own = os.dup(copy.fileno())
    os.write(own, os.pread(file, _MAX_COPIED_BYTES, 0))
    return own


def _reopen(descriptor: int) -> int:
    """A file that is read gets a position of its own, and a copy if it is written too.

    A database keeps its file, whose journal would not fit a copy. All else becomes /dev/null.
    """
    access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    about = os.fstat(descriptor)
    if access != os.O_WRONLY and stat.S_ISREG(about.st_mode):
        with contextlib.suppress(OSError):
            if access == os.O_RDONLY or os.pread(descriptor, len(_DATABASE), 0) == _DATABASE:
                own = os.open(f"/proc/self/fd/{descriptor}", access)
            elif about.st_size <= _MAX_COPIED_BYTES:
                own = _copy_of(descriptor)
            else:
                own = os.open(os.devnull, os.O_RDWR)
            os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
            return own
    return os.open(os.devnull, os.O_RDWR)


def _unshare_memory() -> None:
    """Such as a lock of multiprocessing, which a worker that is killed would hold for ever."""
    mmap_fixed = ctypes.CDLL(None).mmap
    mmap_fixed.argtypes = [ctypes.c_size_t] * 6
    for first, end, name in _SHARED_MAPPING.findall(Path("/proc/self/maps").read_text()):
        start, size = int(first, 16), int(end, 16) - int(first, 16)
        # Memory with no name is the adapters' own, and a database's is its locks.
        if size <= _MAX_COPIED_BYTES and not re.match(r"/dev/zero|/memfd:|.*-shm$", name):
            held = ctypes.string_at(start, size)
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
            mmap_fixed(start, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)
            ctypes.memmove(start, held, size)


def isolate(keeping: int) -> None:
    """Lets go of the command's logs, pipes, locks and signals."""
    drop_signals()
    _unshare_memory()
    for descriptor in _open_descriptors() - {keeping}:
        with contextlib.suppress(OSError):
            own = _reopen(descriptor)
            os.dup2(own, descriptor, inheritable=descriptor <= 2)
            os.close(own)


def _flush_files() -> None:
    for value in gc.get_objects():
        if issubclass(type(value), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with contextlib.suppress(OSError, ValueError):
                value.flush()


@contextlib.contextmanager
def files_set_aside() -> Iterator[None]:
    """For a process that cannot fork. What it writes to the files that it has open goes nowhere."""
    _flush_files()  # it may crash
    with contextlib.ExitStack() as stack:
        for descriptor in _open_descriptors() - {0, 1, 2}:
            with contextlib.suppress(OSError):
                is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
                is_named = not os.readlink(f"/proc/self/fd/{descriptor}").startswith(_IN_MEMORY)
                if is_file and is_named:
                    inherits = os.get_inheritable(descriptor)
                    stack.callback(os.close, saved := os.dup(descriptor))
                    stack.callback(os.dup2, saved, descriptor, inherits)
                    os.dup2(own := _reopen(descriptor), descriptor, inherits)
                    os.close(own)
        stack.callback(_flush_files)
        yield

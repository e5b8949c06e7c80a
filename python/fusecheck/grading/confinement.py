"""Confines a process and all it starts: its writes with Landlock, and the rest with seccomp."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterable
from pathlib import Path

from fusecheck.base.errors import UsageError

_LIBC = ctypes.CDLL(None, use_errno=True)
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_LEAST_VERSION, _WITH_SCOPES = 3, 6  # of Landlock, which Linux 6.2 and 6.12 have
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_ALL_WRITES = _WRITE_FILE | sum(1 << bit for bit in range(4, 15))  # also make, remove and move
_SIGNALS_AND_ABSTRACT_SOCKETS = 3
_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1

_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_NOT_EQUAL, _MASKED_EQUAL = 1, 7
# They reach the network, or make something that outlives the process.
_REFUSED = [
    "connect",
    "io_uring_setup",
    "shmget",
    "shmat",
    "semget",
    "msgget",
    "mq_open",
    "add_key",
    "keyctl",
]
# Landlock does not cover a file's attributes. Compilers set them, so these succeed and do nothing.
_IGNORED = [
    "chmod",
    "fchmod",
    "fchmodat",
    "chown",
    "fchown",
    "lchown",
    "fchownat",
    "utime",
    "utimes",
    "futimesat",
    "utimensat",
    "setxattr",
    "lsetxattr",
    "fsetxattr",
    "removexattr",
    "lremovexattr",
    "fremovexattr",
]
_NEWER_IGNORED = (452, 463, 466, 469)  # fchmodat2, setxattrat, removexattrat and file_setattr


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _landlock_version() -> int:
    return int(_LIBC.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION))


def _seccomp() -> ctypes.CDLL:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    return library


def require_possible() -> None:
    remedy = "answers cannot be confined here; --unconfined runs them with all of your rights"
    if _landlock_version() < _LEAST_VERSION:
        raise UsageError(f"this system has no Landlock of Linux 6.2 or later, so {remedy}")
    try:
        _seccomp()
    except OSError as error:
        raise UsageError(f"libseccomp2 is not installed, so {remedy}") from error


def _restrict_writes(places: Iterable[Path]) -> None:
    scopes = _SIGNALS_AND_ABSTRACT_SOCKETS * (_landlock_version() >= _WITH_SCOPES)
    handled = struct.pack("QQQ", _ALL_WRITES, 0, scopes)
    rules = _checked(_LIBC.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    for place in places:
        opened = os.open(place, os.O_PATH)
        allowed = _ALL_WRITES if place.is_dir() else _WRITE_FILE | _TRUNCATE
        _checked(
            _LIBC.syscall(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", allowed, opened), 0)
        )
        os.close(opened)
    _checked(_LIBC.syscall(_RESTRICT_SELF, rules, 0))
    os.close(rules)


def _restrict_calls() -> None:
    library = _seccomp()
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def add(call: str | int, error: int, *condition: int) -> None:
        """The condition is an argument's position, a relation and its two operands."""
        number = (
            call if isinstance(call, int) else library.seccomp_syscall_resolve_name(call.encode())
        )
        packed = struct.pack("IIQQ", *condition) if condition else None
        if failure := library.seccomp_rule_add_array(
            context, _ERRNO | error, number, bool(condition), packed
        ):
            raise OSError(-failure, f"seccomp cannot filter {call}")

    for refused in _REFUSED:
        add(refused, errno.EACCES)
    for ignored in _IGNORED:
        add(ignored, 0)
    for number in _NEWER_IGNORED:
        add(number, 0)
    # CUDA listens on a local socket. One for datagrams could send without connecting.
    for name in ("socket", "socketpair"):
        add(name, errno.EACCES, 0, _NOT_EQUAL, socket.AF_UNIX, 0)
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            add(name, errno.EACCES, 1, _MASKED_EQUAL, 0xF, kind)
    add("prlimit64", errno.EPERM, 0, _NOT_EQUAL, 0, 0)  # another process's limits
    if failure := library.seccomp_load(context):
        raise OSError(-failure, "seccomp refuses the filter")
    library.seccomp_release(context)


def _drop_capabilities() -> None:
    """Root keeps only its right to open any file, within what Landlock allows."""
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
    held = (ctypes.c_uint32 * 6)()
    _checked(_LIBC.capget(header, held))
    kept = held[0] & _CAP_DAC_OVERRIDE
    _checked(_LIBC.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def confine(folders: Iterable[Path]) -> None:
    """It may write only in these. A second call narrows the first. The process has one thread."""
    _checked(_LIBC.prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _restrict_writes([*folders, Path(os.devnull), *Path("/dev").glob("nvidia*")])
    _restrict_calls()
    _drop_capabilities()

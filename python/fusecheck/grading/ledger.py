"""The manifest of answers, and the file of their results."""

import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fusecheck.base.errors import UsageError

Line = dict[str, Any]

_FIELDS: dict[str, tuple[Any, str]] = {
    "id": ((str, int), "a string or an integer"),
    "answer": (str, "a path"),
    "task": (str, "a path"),
    "precision": (str, "fp32, fp16 or bf16"),
    "eval": (bool, "true or false"),
    "copy_weights": (bool, "true or false"),
}


def _lines_in(file: Path, data: bytes) -> Iterator[tuple[str, Line]]:
    """Each with its place, for a message."""
    for number, text in enumerate(data.splitlines(), 1):
        place = f"{file}:{number}"
        try:
            if not (decoded := text.decode("utf-8-sig").strip()):
                continue
            line = json.loads(decoded)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{place} is no line of JSON: {error}") from error
        if not isinstance(line, dict) or type(line.get("id")) not in (str, int):
            raise UsageError(f"{place} has no id, which is a string or an integer")
        yield place, line


def _entry(place: str, line: Line, folder: Path) -> Line:
    """Other fields, such as a label, are the user's own."""
    entry = {name: line[name] for name in _FIELDS if line.get(name) is not None}
    if "answer" not in entry:
        raise UsageError(f"{place} has no answer")
    for name, value in entry.items():
        kind, words = _FIELDS[name]
        if name == "precision" and isinstance(value, str):
            value = entry[name] = value.lower()
        if not isinstance(value, kind) or (
            name == "precision" and value not in ("fp32", "fp16", "bf16")
        ):
            raise UsageError(f"{place}: {name} is {json.dumps(value)}, and must be {words}")
        if words == "a path":
            entry[name] = os.path.abspath(folder / value)
    return entry


def read_manifest(file: Path) -> list[Line]:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from error
    entries: dict[str | int, Line] = {}
    for place, line in _lines_in(file, data):
        if line["id"] in entries:
            raise UsageError(f"{place} repeats the id {json.dumps(line['id'])}")
        entries[line["id"]] = _entry(place, line, file.parent)
    return list(entries.values())


class Results:
    """Only one run at a time may have the file."""

    def __init__(self, file: Path) -> None:
        try:
            self.stream = file.open("a+b", buffering=0)
            fcntl.lockf(self.stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            cause = (
                "another run is writing it"
                if isinstance(error, BlockingIOError)
                else error.strerror
            )
            raise UsageError(f"cannot write {file}: {cause}") from error
        self.file = file
        self.stream.seek(0)
        whole, end, rest = self.stream.read().rpartition(b"\n")
        # A run that was killed may have left half a line.
        is_torn = rest.startswith(b'{"id"'[: len(rest)]) and not _is_json(rest)
        self.done = set()
        for place, line in _lines_in(file, whole + end + rest * (not is_torn)):
            if "verdict" not in line:
                raise UsageError(f"{place} has no verdict, so this is no file of results")
            self.done.add(line["id"])
        if is_torn:
            self.stream.truncate(len(whole + end))
        elif rest:
            self.stream.write(b"\n")

    def add(self, line: Line) -> None:
        data = f"{json.dumps(line)}\n".encode()
        try:
            while data:
                data = data[self.stream.write(data) :]
        except OSError as error:
            raise UsageError(f"cannot write {self.file}: {error.strerror}") from error


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True

"""Recording ShinkaEvolve's result files as the evaluator writes them.

The candidate can write to their folder too, so what is on disk afterwards proves nothing by itself.
"""

from __future__ import annotations

import io
import os
import pathlib
from collections.abc import Callable
from json import loads
from os.path import basename, realpath
from sys import _getframe
from threading import get_ident
from typing import Any

from .attribution import Attribution
from .guard import TamperGuard
from .signed_result import NoResultError

VERDICT_FILE = "correct.json"
METRICS_FILE = "metrics.json"

_RESULT_FILES = (VERDICT_FILE, METRICS_FILE)
_TEXT_PARAMETERS = ("encoding", "errors", "newline")
_OPEN_PARAMETERS = ("buffering", *_TEXT_PARAMETERS)  # those that follow `mode`


class ResultFiles:
    """The result files in one folder, with a record of what the evaluator wrote to each.

    Creating one hooks `open`, `os.rename` and `os.replace`.
    """

    def __init__(self, folder: str, guard: TamperGuard, attribution: Attribution) -> None:
        self._paths = {name: os.path.join(realpath(folder), name) for name in _RESULT_FILES}
        self._guard = guard
        self._attribution = attribution
        self._evaluator_thread = get_ident()
        self._recorded: dict[str, bytearray] = {}
        guard.open_for_writing = self._open
        moves = {"replace": self._with_recording(os.replace), "rename": self._with_recording(os.rename)}
        vars(os).update(moves)
        accessor = getattr(pathlib, "_normal_accessor", None)
        if accessor:  # before Python 3.11, pathlib keeps its own references
            vars(accessor).update(moves)

    @property
    def are_recorded(self) -> bool:
        """Whether the evaluator has written both files."""
        return all(name in self._recorded for name in _RESULT_FILES)

    def clear(self) -> None:
        """Delete the files and their records, before another attempt."""
        self._recorded.clear()
        for path in self._paths.values():
            if os.path.lexists(path):
                os.unlink(path)

    def read(self, name: str, *, trust_disk: bool) -> dict[str, Any]:
        """Parse a result file, after checking that it holds what the evaluator wrote.

        `trust_disk` accepts a file with no record, for an evaluator that may write from another process.
        """
        try:
            content = _read_bytes(self._paths[name])
        except OSError:
            raise NoResultError(f"the evaluator wrote no {name}") from None
        is_authentic = content == self._recorded[name] if name in self._recorded else trust_disk
        if not is_authentic:
            raise NoResultError(f"{name} is not as the evaluator wrote it, so the score does not count")
        try:
            document = loads(content)
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise NoResultError(f"the evaluator's {name} is not a JSON object")
        return document

    def _name_to_record(self, path: Any) -> str | None:
        """Return the name of the result file that the evaluator is about to write at `path`, if any.

        Raises if the candidate is the writer.
        """
        path = os.fsdecode(path)
        name = basename(path)
        if name not in _RESULT_FILES or realpath(path) != self._paths[name]:
            return None
        self._refuse_if_candidate(name)
        return name if get_ident() == self._evaluator_thread else None

    def _refuse_if_candidate(self, name: str) -> None:
        if self._attribution.called_by_candidate(_getframe()):
            self._guard.refuse(f"wrote to {name}")

    def _open(self, file: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
        """Open a file for writing, as `open` does, and record the writes if it is a result file."""
        name = self._name_to_record(file)
        if not name:
            return open(file, mode, *args, **kwargs)
        record = self._recorded.setdefault(name, bytearray())
        raw = _open_recording(file, mode, record=record, before_write=lambda: self._refuse_if_candidate(name))
        if "w" in mode:
            record.clear()
        if "b" in mode:
            return raw
        arguments = dict(zip(_OPEN_PARAMETERS, args)) | kwargs  # noqa: B905 - Python 3.9 has no `strict`
        text_arguments: dict[str, Any] = {key: arguments.get(key) for key in _TEXT_PARAMETERS}
        return io.TextIOWrapper(raw, write_through=True, **text_arguments)

    def _with_recording(self, move: Callable[..., None]) -> Callable[..., None]:
        """Wrap `os.rename` or `os.replace`, to record a file that is moved onto a result file."""

        def move_and_record(src: Any, dst: Any, **kwargs: Any) -> None:
            if name := self._name_to_record(dst):
                self._recorded[name] = bytearray(_read_bytes(src))
            move(src, dst, **kwargs)

        return move_and_record


def _open_recording(
    path: Any, mode: str, *, record: bytearray, before_write: Callable[[], None]
) -> io.FileIO:
    """Open an unbuffered file that mirrors its content in `record`."""

    # A closure, so that the record is not an attribute of a file that the candidate may get hold of.
    class RecordingFile(io.FileIO):
        def write(self, data: Any) -> int:
            before_write()
            start = self.tell()
            count = super().write(data)
            record[start : start + count] = bytes(data)[:count]
            return count

        def truncate(self, size: int | None = None) -> int:
            end = self.tell() if size is None else size
            del record[end:]
            return super().truncate(size)

        def close(self) -> None:
            if not self.closed and not record:  # shutil copies by descriptor, and never calls `write`
                record[:] = _read_bytes(path)
            super().close()

    return RecordingFile(path, mode.replace("t", ""))


def _read_bytes(path: Any) -> bytes:
    with open(path, "rb") as file:
        return file.read()

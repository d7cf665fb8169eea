"""ShinkaEvolve's result files, recorded as the evaluator writes them.

The candidate can write to their folder too, so what lies there afterwards proves nothing.
"""

from __future__ import annotations

import io
import os
import pathlib
from json import loads
from os.path import basename, realpath
from sys import _getframe
from threading import get_ident
from typing import Any

from .blame import Blame
from .guard import Guard, Opener
from .report import NoResultError

NAMES = ("correct.json", "metrics.json")


class ResultFiles:
    def __init__(self, folder: str, guard: Guard, blame: Blame) -> None:
        self._paths = {name: os.path.join(realpath(folder), name) for name in NAMES}
        self._guard, self._blame, self._thread = guard, blame, get_ident()
        self._written: dict[str, bytearray] = {}
        guard.open_for_writing = self._open
        moves = {"replace": self._moving(os.replace), "rename": self._moving(os.rename)}
        vars(os).update(moves)
        if accessor := getattr(pathlib, "_normal_accessor", None):  # before Python 3.11, it keeps its own
            vars(accessor).update(moves)

    @property
    def are_recorded(self) -> bool:
        return all(name in self._written for name in NAMES)

    def clear(self) -> None:
        self._written.clear()
        for path in self._paths.values():
            if os.path.lexists(path):
                os.unlink(path)

    def read(self, name: str, trust_disk: bool) -> dict[str, Any]:
        """`trust_disk` is for an evaluator that may have left the writing to another process."""
        try:
            content = _content(self._paths[name])
        except OSError:
            raise NoResultError(f"the evaluator wrote no {name}") from None
        if content != self._written.get(name, content if trust_disk else None):
            raise NoResultError(f"{name} is not as the evaluator wrote it, so the score does not count")
        try:
            document = loads(content)
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise NoResultError(f"the evaluator's {name} is not a JSON object")
        return document

    def _evaluators_write(self, path: Any) -> str | None:
        """Which result file the evaluator is about to write, if any."""
        name = basename(path := os.fsdecode(path))
        if name not in NAMES or realpath(path) != self._paths[name]:
            return None
        self._refuse_candidate(name)
        return name if get_ident() == self._thread else None

    def _refuse_candidate(self, name: str) -> None:
        if self._blame.called_by_candidate(_getframe()):
            self._guard.refuse(f"wrote to {name}")

    def _open(self, file: Any, mode: str, *more: Any, **options: Any) -> Any:
        if not (name := self._evaluators_write(file)):
            return open(file, mode, *more, **options)
        files, kept = self, self._written.setdefault(name, bytearray())

        class Recorded(io.FileIO):
            def write(self, data: Any) -> int:
                files._refuse_candidate(basename(os.fsdecode(file)))
                start = self.tell()
                count = super().write(data)
                kept[start : start + count] = bytes(data)[:count]
                return count

            def truncate(self, size: int | None = None) -> int:
                del kept[self.tell() if size is None else size :]
                return super().truncate(size)

            def close(self) -> None:
                if not (self.closed or kept):  # shutil copies by descriptor
                    kept[:] = _content(file)
                super().close()

        raw = Recorded(file, mode.replace("t", ""))
        if "w" in mode:
            kept.clear()
        if "b" in mode:
            return raw
        options = dict(zip(("buffering", "encoding", "errors", "newline"), more)) | options  # noqa: B905
        text: dict[str, Any] = {key: options.get(key) for key in ("encoding", "errors", "newline")}
        return io.TextIOWrapper(raw, write_through=True, **text)

    def _moving(self, move: Opener) -> Opener:
        def recording(src: Any, dst: Any, **options: Any) -> None:
            if name := self._evaluators_write(dst):
                self._written[name] = bytearray(_content(src))
            move(src, dst, **options)

        return recording


def _content(path: Any) -> bytes:
    with open(path, "rb") as file:
        return file.read()

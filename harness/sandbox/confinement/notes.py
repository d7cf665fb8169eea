"""Telling the harness what a job was refused that bubblewrap would have given it."""

import marshal
import os


class Notes:
    """Only the first of each kind is kept."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._first: dict[str, str] = {}

    def add(self, kind: str, subject: str) -> None:
        if kind not in self._first:
            self._first[kind] = subject
            os.pwrite(self._descriptor, marshal.dumps(self._first), 0)

"""Telling the candidate's code, and its failures, from the evaluator's."""

from __future__ import annotations

from collections.abc import Callable
from os import stat
from resource import RUSAGE_CHILDREN, getrusage
from time import sleep
from traceback import walk_tb
from types import FrameType
from typing import TypeVar

_T = TypeVar("_T")
_PAUSE_SECONDS = 1
_FROM_BAD_DATA = (TypeError, ValueError, LookupError, AttributeError, AssertionError, ArithmeticError)
_FROM_BAD_CODE = (SyntaxError, ImportError, NameError, MemoryError, RecursionError, EOFError)
# By name, since evaluators define such errors themselves.
_FROM_A_BAD_RUN = ("Timeout", "SubprocessError", "BrokenExecutor", "PickleError", "RemoteTraceback")
_FROM_A_DEAD_CHILD = (FileNotFoundError, BrokenPipeError, ConnectionResetError, ChildProcessError)


class Blame:
    def __init__(self, candidate: str, started: float) -> None:
        self.candidate, self._started = candidate, started
        self.begin_attempt()

    def begin_attempt(self) -> None:
        self._children = getrusage(RUSAGE_CHILDREN)

    def is_candidates(self, filename: str) -> bool:
        """Evaluators also copy the candidate or `exec` its text, so that is any code that was not here."""
        if filename.startswith("<frozen "):
            return False
        try:
            return filename == self.candidate or stat(filename).st_ctime > self._started
        except (OSError, ValueError):
            return True

    def called_by_candidate(self, frame: FrameType | None) -> bool:
        """What a library does while it is being imported is the library's own doing."""
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            if self.is_candidates(frame.f_code.co_filename):
                return True
            frame = frame.f_back
        return False

    def raised_in_candidate(self, error: BaseException) -> bool:
        return any(self.is_candidates(frame.f_code.co_filename) for frame, _ in walk_tb(error.__traceback__))

    def may_retry(self, error: BaseException) -> bool:
        """Whether a failure is clearly not the candidate's."""
        if not isinstance(error, Exception):
            return False
        # A candidate that ran in another process leaves no frame, whatever is raised on its behalf.
        ran_elsewhere = getrusage(RUSAGE_CHILDREN) != self._children
        if ran_elsewhere and (isinstance(error, _FROM_A_DEAD_CHILD) or not isinstance(error, OSError)):
            return False
        return not any(self._points_at_candidate(link) for link in _chain(error))

    def retrying(self, attempt: Callable[[], _T], retries: int) -> _T:
        while True:
            self.begin_attempt()
            try:
                return attempt()
            except Exception as error:
                if retries <= 0 or not self.may_retry(error):
                    raise
            retries -= 1
            pause()

    def _points_at_candidate(self, error: BaseException) -> bool:
        kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
        return (
            isinstance(error, (*_FROM_BAD_DATA, *_FROM_BAD_CODE))
            or any(name in kinds for name in (*_FROM_A_BAD_RUN, "NoResultError"))
            or self.raised_in_candidate(error)
            or self.candidate in str(error)
        )


def pause() -> None:
    """Gives a passing fault time to pass."""
    sleep(_PAUSE_SECONDS)


def _chain(error: BaseException | None) -> list[BaseException]:
    links: list[BaseException] = []
    while error is not None and not any(error is link for link in links):
        links.append(error)
        error = error.__cause__ or error.__context__
    return links

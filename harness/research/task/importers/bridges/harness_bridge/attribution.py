"""Deciding whether code, or a failure, is the candidate's or the evaluator's."""

from __future__ import annotations

from collections.abc import Callable
from os import stat
from resource import RUSAGE_CHILDREN, getrusage
from time import sleep
from traceback import walk_tb
from types import FrameType
from typing import TypeVar

_T = TypeVar("_T")
_RETRY_DELAY_SECONDS = 1
# A candidate can cause any of these errors, even where the evaluator is what raises them.
_BAD_DATA_ERRORS = (TypeError, ValueError, LookupError, AttributeError, AssertionError, ArithmeticError)
_BAD_CODE_ERRORS = (SyntaxError, ImportError, NameError, MemoryError, RecursionError, EOFError)
# Matched against parts of class names, since evaluators define such errors themselves.
_BAD_RUN_ERROR_NAMES = (
    "Timeout",
    "SubprocessError",
    "BrokenExecutor",
    "PickleError",
    "RemoteTraceback",
    "NoResultError",
)
_DEAD_CHILD_ERRORS = (FileNotFoundError, BrokenPipeError, ConnectionResetError, ChildProcessError)


class Attribution:
    """Attributes code and failures to the candidate, so that only the evaluator's own failures are retried.

    `candidate` is the path of the candidate's program, and `started_at` is when the evaluation began.
    """

    def __init__(self, candidate: str, started_at: float) -> None:
        self.candidate = candidate
        self._started_at = started_at
        self.begin_attempt()

    def begin_attempt(self) -> None:
        """Note what child processes have used so far, which later shows whether this attempt ran any."""
        self._children_usage = getrusage(RUSAGE_CHILDREN)

    def is_candidate_code(self, filename: str) -> bool:
        """Whether code from this file counts as the candidate's.

        Evaluators also copy the candidate or `exec` its text, so any code counts that was not on disk when
        the evaluation began.
        """
        if filename.startswith("<frozen "):
            return False
        try:
            return filename == self.candidate or stat(filename).st_ctime > self._started_at
        except (OSError, ValueError):
            return True

    def called_by_candidate(self, frame: FrameType | None) -> bool:
        """Whether the candidate's code is on the stack at or above this frame.

        The search stops at an import, since what a library does while being imported is its own doing.
        """
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            if self.is_candidate_code(frame.f_code.co_filename):
                return True
            frame = frame.f_back
        return False

    def raised_in_candidate(self, error: BaseException) -> bool:
        """Whether the error's traceback passes through the candidate's code."""
        frames = (frame for frame, _ in walk_tb(error.__traceback__))
        return any(self.is_candidate_code(frame.f_code.co_filename) for frame in frames)

    def may_retry(self, error: BaseException) -> bool:
        """Whether a failure is clearly not the candidate's."""
        if not isinstance(error, Exception):
            return False
        # A candidate that ran in another process leaves no frame, whatever is raised on its behalf.
        ran_child_process = getrusage(RUSAGE_CHILDREN) != self._children_usage
        if ran_child_process and (isinstance(error, _DEAD_CHILD_ERRORS) or not isinstance(error, OSError)):
            return False
        return not any(self._may_be_candidates_fault(cause) for cause in _exception_chain(error))

    def call_with_retries(self, attempt: Callable[[], _T], retries: int) -> _T:
        """Call `attempt`, and again up to `retries` times while its failure is not the candidate's."""
        while True:
            self.begin_attempt()
            try:
                return attempt()
            except Exception as error:
                if retries <= 0 or not self.may_retry(error):
                    raise
            retries -= 1
            wait_before_retry()

    def _may_be_candidates_fault(self, error: BaseException) -> bool:
        class_names = " ".join(base.__name__ for base in type(error).__mro__)
        return (
            isinstance(error, (*_BAD_DATA_ERRORS, *_BAD_CODE_ERRORS))
            or any(name in class_names for name in _BAD_RUN_ERROR_NAMES)
            or self.raised_in_candidate(error)
            or self.candidate in str(error)
        )


def wait_before_retry() -> None:
    """Give a transient fault time to clear."""
    sleep(_RETRY_DELAY_SECONDS)


def _exception_chain(error: BaseException | None) -> list[BaseException]:
    """List an error with its causes, stopping at any cycle."""
    chain: list[BaseException] = []
    while error is not None and not any(error is seen for seen in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain

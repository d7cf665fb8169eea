"""The Python that the user has chosen for a task's steps, outside its settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_kept: ContextVar[str | None] = ContextVar("kept_python", default=None)


def chosen_python() -> str | None:
    """$HARNESS_PYTHON, or else the Python of the stopped run whose task is being loaded."""
    return os.environ.get("HARNESS_PYTHON") or _kept.get()


@contextmanager
def keeping_python(python: str | None) -> Iterator[None]:
    """Give a stopped run's Python to the tasks that the block loads, and to no other in this process."""
    token = _kept.set(python)
    try:
        yield
    finally:
        _kept.reset(token)

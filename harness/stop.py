"""The stop signal: the one place that says whether a run may start more work, and why not."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from harness.aio import cancelled_by
from harness.errors import HarnessError, InterruptError
from harness.events.stream import emit
from harness.events.types import InternalError

T = TypeVar("T")


class StopSignal:
    """Once it is set, no new work starts. Calls in flight still finish and are settled."""

    def __init__(self) -> None:
        self.causes: list[HarnessError] = []
        """Every reason to stop, in the order in which they came."""
        self._event = asyncio.Event()
        self._interrupted = asyncio.Event()
        self._callbacks: list[Callable[[], None]] = []
        self._heed_requests: Callable[[], None] = lambda: None

    @property
    def is_set(self) -> bool:
        return bool(self.causes)

    @property
    def is_interrupted(self) -> bool:
        """Whether the user has asked the run to stop."""
        return self._interrupted.is_set()

    def set(self, error: Exception) -> HarnessError:
        """Stop the run because of `error`. Returns the cause, for the caller to raise."""
        cause = as_harness_error(error)
        if cause not in self.causes:
            self.causes.append(cause)
        self._event.set()
        if isinstance(cause, InterruptError):
            self._interrupted.set()
        for callback in self._callbacks:
            callback()
        return cause

    def when_set(self, callback: Callable[[], None]) -> None:
        """Call `callback` whenever a cause is added."""
        self._callbacks.append(callback)

    def before_each_check(self, heed_requests: Callable[[], None]) -> None:
        """Have `check` first call `heed_requests`, which sets the signal if another process asks for that."""
        self._heed_requests = heed_requests

    def check(self, under_way: bool = False) -> None:
        """Raise the first cause, if there is one.

        An agent's call makes many requests. Once it is `under_way`, an interrupt lets it finish.
        """
        self._heed_requests()
        for cause in self.causes:
            if not (under_way and isinstance(cause, InterruptError)):
                raise cause

    def check_not_interrupted(self) -> None:
        """Raise only for an interrupt. Long work that costs nothing goes on when the money runs out."""
        for cause in self.causes:
            if isinstance(cause, InterruptError):
                raise cause

    async def sleep(self, seconds: float) -> None:
        """Sleep, but wake at once when the signal is set."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()

    async def unless_interrupted(self, work: Coroutine[Any, Any, T]) -> T:
        """Return the result of `work`. If the user asks the run to stop first, cancel the work and raise."""
        working = await cancelled_by(self._interrupted, work)
        if working.cancelled():
            self.check_not_interrupted()
        return working.result()


def as_harness_error(error: Exception) -> HarnessError:
    """Return `error` if it is one of ours. Any other is a bug, so log its traceback and wrap it."""
    if isinstance(error, HarnessError):
        return error
    emit(InternalError(exception="".join(traceback.format_exception(error))))
    return HarnessError(f"a fault in harness itself: {error!r}")

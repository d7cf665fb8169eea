"""The two time limits of a request: one on the whole of it, and one on silence."""

import asyncio
import math
from types import TracebackType
from typing import Self

from harness.errors import DeadlineError


class Deadline:
    """A context manager that cancels its block, and raises `DeadlineError`, when either limit passes."""

    def __init__(self, seconds: float, stall_seconds: float = math.inf) -> None:
        self._seconds = seconds
        self._stall_seconds = stall_seconds
        self._loop = asyncio.get_running_loop()
        self._ends_at = self._loop.time() + seconds
        self._timer = asyncio.timeout_at(self._next_expiry())

    def restart_silence(self, stall_seconds: float) -> None:
        """Note a sign of life, after which the server may be silent for `stall_seconds`."""
        self._stall_seconds = stall_seconds
        expiry = self._next_expiry()
        if expiry != self._timer.when() and not self._timer.expired():
            self._timer.reschedule(expiry)

    async def __aenter__(self) -> Self:
        await self._timer.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            await self._timer.__aexit__(kind, error, traceback)
        except TimeoutError:
            raise DeadlineError(self._describe()) from None

    def _next_expiry(self) -> float:
        return min(self._ends_at, self._loop.time() + self._stall_seconds)

    def _describe(self) -> str:
        if self._timer.when() == self._ends_at:
            return f"no whole answer within {self._seconds:g} seconds"
        return f"the reply was silent for {self._stall_seconds:g} seconds (stall_seconds)"

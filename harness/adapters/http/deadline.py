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
        self._expires_at = self._next_expiry()
        self._timeout = asyncio.timeout(None)
        self._alarm = self._loop.call_at(self._expires_at, self._on_alarm)

    def restart_silence(self, stall_seconds: float) -> None:
        """Note a sign of life, after which the server may be silent for `stall_seconds`."""
        self._stall_seconds = stall_seconds
        self._expires_at = self._next_expiry()
        # A stream has thousands of these, so an alarm that is now too early is left to ring and be set again.
        if self._expires_at < self._alarm.when():
            self._alarm.cancel()
            self._alarm = self._loop.call_at(self._expires_at, self._on_alarm)

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._alarm.cancel()
        try:
            await self._timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            raise DeadlineError(self._describe()) from None

    def _on_alarm(self) -> None:
        if self._expires_at > self._alarm.when():
            self._alarm = self._loop.call_at(self._expires_at, self._on_alarm)
        else:
            self._timeout.reschedule(self._expires_at)

    def _next_expiry(self) -> float:
        return min(self._ends_at, self._loop.time() + self._stall_seconds)

    def _describe(self) -> str:
        if self._timeout.when() == self._ends_at:
            return f"no whole answer within {self._seconds:g} seconds"
        return f"the reply was silent for {self._stall_seconds:g} seconds (stall_seconds)"

"""Sharing a machine between timed work and the rest, so that neither disturbs nor starves the other."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeVar

from harness.aio import uninterrupted

T = TypeVar("T")


class _Waiter(NamedTuple):
    is_timed: bool
    admitted: asyncio.Event


class Slots:
    """Admits work in the order in which it asks. Timed and untimed work never run together."""

    def __init__(self, *, untimed: int, timed: int = 1) -> None:
        """`untimed` and `timed` are how many of each kind may run at once."""
        self._limits = {False: untimed, True: timed}
        self._waiting: deque[_Waiter] = deque()
        self._running = 0
        self._running_is_timed = False
        self._idle_work: list[asyncio.Task[Any]] = []

    @asynccontextmanager
    async def hold(self, *, is_timed: bool = False) -> AsyncIterator[None]:
        """Wait for a slot, and hold it for the block. One who holds a slot must not ask for another."""
        waiter = _Waiter(is_timed, asyncio.Event())
        self._waiting.append(waiter)
        self._admit()
        if not waiter.admitted.is_set() and self._idle_work:
            self._idle_work.pop().cancel()  # the latest has the least to lose
        try:
            await waiter.admitted.wait()
            yield
        finally:
            if waiter.admitted.is_set():
                self._running -= 1
            else:
                self._waiting.remove(waiter)
            self._admit()

    async def run_if_idle(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        """Do untimed work in a slot that nobody wants. None if there is none, or it is wanted meanwhile."""
        if self._waiting or not self._has_room(is_timed=False):
            return None
        async with self.hold():
            task = asyncio.create_task(work())
            self._idle_work.append(task)
            try:
                await asyncio.wait([task])
            finally:
                if task in self._idle_work:
                    self._idle_work.remove(task)
                    task.cancel()
                await uninterrupted(asyncio.wait([task]))
        return None if task.cancelled() else task.result()

    def _admit(self) -> None:
        while self._waiting and self._has_room(self._waiting[0].is_timed):
            waiter = self._waiting.popleft()
            self._running += 1
            self._running_is_timed = waiter.is_timed
            waiter.admitted.set()

    def _has_room(self, is_timed: bool) -> bool:
        if not self._running:
            return True
        return is_timed == self._running_is_timed and self._running < self._limits[is_timed]

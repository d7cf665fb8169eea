"""Sharing a machine between timed work and the rest, so that neither disturbs nor starves the other."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from harness.aio import uninterrupted

T = TypeVar("T")


@dataclass(kw_only=True)
class Occupancy:
    """The work that runs on one machine. Timed and untimed work never run together."""

    untimed_limit: int
    timed_limit: int
    running: int = 0
    is_timed: bool = False

    def has_room(self, *, is_timed: bool) -> bool:
        limit = self.timed_limit if is_timed else self.untimed_limit
        return not self.running or (is_timed == self.is_timed and self.running < limit)

    def enter(self, *, is_timed: bool) -> None:
        self.running += 1
        self.is_timed = is_timed

    def leave(self) -> None:
        self.running -= 1


class _Waiter(NamedTuple):
    is_timed: bool
    admitted: asyncio.Event


class Slots:
    """Admits work to one machine, in the order in which it asks."""

    def __init__(self, *, untimed: int, timed: int = 1) -> None:
        """`untimed` and `timed` are how many of each kind may run at once."""
        self._occupancy = Occupancy(untimed_limit=untimed, timed_limit=timed)
        self._waiting: deque[_Waiter] = deque()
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
                self._occupancy.leave()
            else:
                self._waiting.remove(waiter)
            self._admit()

    async def run_if_idle(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        """Do untimed work in a slot that nobody wants. None if there is none, or it is wanted meanwhile."""
        if self._waiting or not self._occupancy.has_room(is_timed=False):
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
        while self._waiting and self._occupancy.has_room(is_timed=self._waiting[0].is_timed):
            waiter = self._waiting.popleft()
            self._occupancy.enter(is_timed=waiter.is_timed)
            waiter.admitted.set()

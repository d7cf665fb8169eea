"""Pacing: starting only as much work as the budget is likely to see through."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from harness.aio import ChangeSignal
from harness.spend.gate import Gate, short_of
from harness.stop import StopSignal


@dataclass(frozen=True)
class Forecast:
    """What one call may cost. `average` is None until the ledger has seen the role on that model."""

    worst_case: int
    average: int | None

    @property
    def expected(self) -> int:
        return self.worst_case // 2 if self.average is None else min(self.average, self.worst_case)


Forecaster = Callable[[], Awaitable[list[Forecast]]]


def needed_for(calls: Sequence[Forecast]) -> int:
    """The money that a sequence of calls needs: each must still fit after those before it are paid."""
    needed = 0
    spent_before = 0
    for call in calls:
        needed = max(needed, spent_before + call.worst_case)
        spent_before += call.expected
    return needed


class Pacer:
    """Sets money aside for work that is about to start. That is only a plan: the gate holds the cap."""

    def __init__(self, gate: Gate, stop: StopSignal) -> None:
        self._gate = gate
        self._stop = stop
        self._set_aside = 0
        self._queue = asyncio.Lock()
        self._changes = ChangeSignal()
        gate.when_corrected(self._changes.announce)

    @asynccontextmanager
    async def set_aside(self, what: str, forecast: Forecaster) -> AsyncIterator[None]:
        """Set aside enough for a sequence of calls, waiting for other sequences to end if need be."""
        async with self._queue:
            needed = await self._wait_for_room(what, forecast)
            self._set_aside += needed
        try:
            yield
        finally:
            self._set_aside -= needed
            self._changes.announce()

    async def _wait_for_room(self, what: str, forecast: Forecaster) -> int:
        reconciled = False
        while True:
            self._stop.check()
            changed = self._changes.next
            for_others = self._set_aside
            needed = needed_for(await forecast())
            cap = await self._gate.tightest_cap()
            if for_others + needed <= cap.left:
                return needed
            if for_others:
                await changed.wait()
            elif self._gate.reconciler and not reconciled:
                await self._gate.reconciler.last_try()
                reconciled = True
            else:
                raise short_of(cap, f"{what} needs about", needed)

"""Starting only as much work as the budget is likely to see through."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from harness.aio import ChangeSignal
from harness.ledger import budgets
from harness.spend.gate import Gate, short_of


@dataclass(frozen=True)
class Forecast:
    """For one call. `average` is None until the ledger has seen the role on that model."""

    worst_case: int
    average: int | None

    @property
    def expected(self) -> int:
        return self.worst_case // 2 if self.average is None else min(self.average, self.worst_case)


def needed_for(calls: Sequence[Forecast]) -> int:
    """Each call's reservation must still fit after those before it have cost what is expected."""
    return max(sum(c.expected for c in calls[:i]) + call.worst_case for i, call in enumerate(calls))


class Pacer:
    """Earmarks are a plan, kept in memory. The cap itself is held by the gate."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._earmarked = 0
        self._queue = asyncio.Lock()
        self._changes = ChangeSignal()

    @asynccontextmanager
    async def set_aside(
        self, what: str, forecast: Callable[[], Awaitable[list[Forecast]]]
    ) -> AsyncIterator[None]:
        """Set aside enough for a sequence of calls, waiting for other sequences to end if need be."""
        async with self._queue:
            needed = await self._wait_for_room(what, forecast)
            self._earmarked += needed
        try:
            yield
        finally:
            self._earmarked -= needed
            self._changes.announce()

    async def _wait_for_room(self, what: str, forecast: Callable[[], Awaitable[list[Forecast]]]) -> int:
        while True:
            self._gate.check_open()
            changed = self._changes.next
            earmarked = self._earmarked
            needed = needed_for(await forecast())
            cap = await self._gate.database.transact(budgets.tightest_cap, self._gate.run_id)
            if earmarked + needed <= cap.left:
                return needed
            if not earmarked:
                raise short_of(cap, f"{what} needs about", needed)
            await changed.wait()

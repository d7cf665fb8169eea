"""Sharing a cluster's machines, so that a benchmark has one to itself while the others do other work."""

import asyncio
import random
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from harness.aio import ChangeSignal
from harness.research.evaluation.slots import Occupancy


@dataclass(kw_only=True)
class Machine:
    """The workers that share one host, and the jobs that they have from us."""

    host: str
    jobs: Occupancy = field(default_factory=lambda: Occupancy(untimed_limit=1, timed_limit=1))
    lost: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once its last worker has gone."""

    @property
    def load(self) -> float:
        return self.jobs.running / self.jobs.untimed_limit


class Machines:
    """Gives each job a machine, in the order in which they ask."""

    def __init__(self, max_concurrent: int | None) -> None:
        """`max_concurrent` limits each machine. The default is one timed job, or a job for each thread."""
        self._max_concurrent = max_concurrent
        self._machines: dict[str, Machine] = {}
        self._next_in_line = asyncio.Lock()
        self._changed = ChangeSignal()

    def update(self, threads_by_host: Mapping[str, int]) -> None:
        """Note which machines there now are."""
        for host in self._machines.keys() - threads_by_host.keys():
            self._machines.pop(host).lost.set()
        for host, threads in threads_by_host.items():
            jobs = self._machines.setdefault(host, Machine(host=host)).jobs
            jobs.untimed_limit = min(threads, self._max_concurrent or threads)
            jobs.timed_limit = min(threads, self._max_concurrent or 1)
        self._changed.announce()

    @asynccontextmanager
    async def hold(self, *, is_timed: bool) -> AsyncIterator[Machine]:
        """Wait for a machine with room, and keep a place on it for the block."""
        async with self._next_in_line:
            while not (free := self._with_room(is_timed=is_timed)):
                await self._changed.next.wait()
            # By chance among equals, so that two runs do not both take the first.
            machine = min(free, key=lambda each: (each.load, random.random()))
            machine.jobs.enter(is_timed=is_timed)
        try:
            yield machine
        finally:
            machine.jobs.leave()
            self._changed.announce()

    def _with_room(self, *, is_timed: bool) -> list[Machine]:
        return [each for each in self._machines.values() if each.jobs.has_room(is_timed=is_timed)]

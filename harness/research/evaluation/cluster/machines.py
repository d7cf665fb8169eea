"""Sharing a cluster's machines, so that a benchmark has one to itself while the others do other work."""

import asyncio
import random
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from harness.aio import ChangeSignal


@dataclass(kw_only=True)
class Machine:
    """The workers that share one host, and the jobs that they have from us."""

    host: str
    threads: int
    jobs: int = 0
    jobs_are_timed: bool = False
    lost: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once its last worker has gone."""


class Machines:
    """Gives each job a machine, in the order in which they ask. Timed and untimed jobs never share one."""

    def __init__(self, *, timed_jobs: int) -> None:
        """`timed_jobs` is how many of those a machine may run at once."""
        self._timed_jobs = timed_jobs
        self._machines: dict[str, Machine] = {}
        self._next_in_line = asyncio.Lock()
        self._changed = ChangeSignal()

    def update(self, threads_by_host: Mapping[str, int]) -> None:
        """Note which machines there now are."""
        for host in self._machines.keys() - threads_by_host.keys():
            self._machines.pop(host).lost.set()
        for host, threads in threads_by_host.items():
            self._machines.setdefault(host, Machine(host=host, threads=threads)).threads = threads
        self._changed.announce()

    @asynccontextmanager
    async def hold(self, *, is_timed: bool) -> AsyncIterator[Machine]:
        """Wait for a machine with room, and keep a place on it for the block."""
        async with self._next_in_line:
            while not (free := [each for each in self._machines.values() if self._has_room(each, is_timed)]):
                await self._changed.next.wait()
            # By chance among equals, so that two runs do not both take the first.
            machine = min(free, key=lambda each: (each.jobs / each.threads, random.random()))
            machine.jobs += 1
            machine.jobs_are_timed = is_timed
        try:
            yield machine
        finally:
            machine.jobs -= 1
            self._changed.announce()

    def _has_room(self, machine: Machine, is_timed: bool) -> bool:
        if not machine.jobs:
            return True
        limit = min(machine.threads, self._timed_jobs) if is_timed else machine.threads
        return machine.jobs_are_timed == is_timed and machine.jobs < limit

"""When a lane may start another candidate: the stopping rules other than money."""

import time
from dataclasses import dataclass

from harness.errors import FailClosedError
from harness.ledger.candidates import Candidate, Fate
from harness.text import counted
from harness.waiting import Changes

_DROPS_THAT_STOP = 3


@dataclass(frozen=True)
class Schedule:
    width: int
    patience: int
    generations: int | None = None
    minutes: float | None = None


class Turns:
    def __init__(self, schedule: Schedule) -> None:
        self.stop_reason = ""
        self._schedule, self._started = schedule, time.monotonic()
        self._active = self._since_gain = self._drops = 0
        self._changes = Changes()

    async def begin(self, generation: int) -> bool:
        schedule = self._schedule
        if schedule.generations and generation > schedule.generations:
            return self._stop(f"reached {counted(schedule.generations, 'generation')}")
        while self._since_gain >= schedule.patience * schedule.width:
            if not self._active:
                return self._stop(f"no gain in {counted(schedule.patience, 'generation')}")
            await self._changes.next.wait()  # a candidate under way may yet gain
        if self.out_of_time():
            return False
        self._active += 1
        self._since_gain += 1
        return True

    def out_of_time(self) -> bool:
        minutes = self._schedule.minutes
        if late := minutes is not None and time.monotonic() - self._started >= minutes * 60:
            self._stop(f"reached its limit of {minutes:g} min")
        return late

    def end(self) -> None:
        self._active -= 1
        self._changes.announce()

    def count(self, candidate: Candidate) -> None:
        if candidate.status == Fate.PROMOTED:
            self._since_gain = 0
        self._drops = self._drops + 1 if candidate.status == Fate.DROPPED else 0
        if self._drops >= _DROPS_THAT_STOP:
            raise FailClosedError(f"{self._drops} candidates in a row were dropped: {candidate.detail}")

    def _stop(self, reason: str) -> bool:
        self.stop_reason = reason
        return False

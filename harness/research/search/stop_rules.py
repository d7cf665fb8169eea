"""When a lane may start another candidate: the stopping rules other than money."""

import time
from collections.abc import Sequence

from harness.aio import ChangeSignal
from harness.errors import FailClosedError
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.limits import SearchLimits
from harness.text import counted

_DROPS_THAT_STOP = 3


class StopRules:
    def __init__(self, limits: SearchLimits, made: Sequence[Candidate], seconds: float) -> None:
        """`made` and `seconds` are what the run had behind it when it was resumed."""
        self.stop_reason = ""
        self._bounds = limits
        self._started = time.monotonic() - seconds
        gained_at = max((c.ended_at or 0 for c in made if c.rank is not None), default=0)
        self._since_gain = sum(candidate.started_at > gained_at for candidate in made)
        self._active = self._drops = 0
        self._changes = ChangeSignal()

    def carry_on(self) -> None:
        """For a candidate that was begun earlier, which no rule stops."""
        self._active += 1

    async def begin(self, generation: int) -> bool:
        limits = self._bounds
        if limits.generations and generation > limits.generations:
            return self._stop(f"reached {counted(limits.generations, 'generation')}")
        while self._since_gain >= limits.patience * limits.width:
            if not self._active:
                return self._stop(f"no gain in {counted(limits.patience, 'generation')}")
            await self._changes.next.wait()  # a candidate under way may yet gain
        if self.out_of_time():
            return False
        self._active += 1
        self._since_gain += 1
        return True

    def out_of_time(self) -> bool:
        minutes = self._bounds.minutes
        if late := minutes is not None and time.monotonic() - self._started >= minutes * 60:
            self._stop(f"reached its limit of {minutes:g} min")
        return late

    def end(self) -> None:
        self._active -= 1
        self._changes.announce()

    def count(self, candidate: Candidate) -> None:
        if candidate.status == CandidateStatus.PROMOTED:
            self._since_gain = 0
        self._drops = self._drops + 1 if candidate.status == CandidateStatus.DROPPED else 0
        if self._drops >= _DROPS_THAT_STOP:
            raise FailClosedError(f"{self._drops} candidates in a row were dropped: {candidate.detail}")

    def _stop(self, reason: str) -> bool:
        self.stop_reason = reason
        return False

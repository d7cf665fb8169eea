"""The rules, other than money, that end a search: generations, patience, time, and dropped candidates."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness.aio import ChangeSignal
from harness.errors import FailClosedError
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.limits import SearchLimits
from harness.text import counted

_MAX_DROPS_IN_A_ROW = 3
_SECONDS_PER_MINUTE = 60


class StopRules:
    """Says whether a lane may start another candidate. No rule stops one that has begun."""

    def __init__(self, limits: SearchLimits, *, history: Sequence[Candidate], seconds_used: float) -> None:
        """`history` and `seconds_used` are what the run had behind it when it was resumed."""
        self.stop_reason = ""
        """The rule that last refused a lane, in words."""
        self._limits = limits
        self._started_at = time.monotonic() - seconds_used
        promotion_times = [record.ended_at or 0 for record in history if record.rank is not None]
        last_gain_at = max(promotion_times, default=0)
        self._started_since_gain = sum(record.started_at > last_gain_at for record in history)
        self._in_progress = 0
        self._drops_in_a_row = 0
        self._candidate_ended = ChangeSignal()

    async def admit(self, generation: int) -> bool:
        """Whether a lane may start this generation's candidate. If so, it counts against the patience."""
        limits = self._limits
        if limits.generations and generation > limits.generations:
            self.stop_reason = f"reached {counted(limits.generations, 'generation')}"
            return False
        while self._started_since_gain >= limits.patience * limits.width:
            if not self._in_progress:
                self.stop_reason = f"no gain in {counted(limits.patience, 'generation')}"
                return False
            await self._candidate_ended.next.wait()  # a candidate in progress may yet gain
        if self.is_out_of_time():
            return False
        self._started_since_gain += 1
        return True

    def is_out_of_time(self) -> bool:
        """Whether the run's minutes are used up. If so, that becomes the reason for stopping."""
        minutes = self._limits.minutes
        if minutes is None or time.monotonic() - self._started_at < minutes * _SECONDS_PER_MINUTE:
            return False
        self.stop_reason = f"reached its limit of {minutes:g} min"
        return True

    @contextmanager
    def candidate_in_progress(self) -> Iterator[None]:
        """Count a candidate as in progress within the block, so that lanes out of patience wait for it."""
        self._in_progress += 1
        try:
            yield
        finally:
            self._in_progress -= 1
            self._candidate_ended.announce()

    def count_outcome(self, record: Candidate) -> None:
        """Note how a candidate ended. Raise if too many in a row were dropped."""
        if record.status == CandidateStatus.PROMOTED:
            self._started_since_gain = 0
        if record.status == CandidateStatus.DROPPED:
            self._drops_in_a_row += 1
        else:
            self._drops_in_a_row = 0
        if self._drops_in_a_row >= _MAX_DROPS_IN_A_ROW:
            raise FailClosedError(f"{self._drops_in_a_row} candidates in a row were dropped: {record.detail}")

"""The rules, other than the caps, that end a search: a target, generations, no gain, time and losses."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.aio import ChangeSignal
from harness.errors import FailClosedError
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.limits import SearchLimits
from harness.research.search.stall import Stall
from harness.text import counted

_MAX_DROPS_IN_A_ROW = 3
_MAX_REFUSALS_IN_A_ROW = 5
_SECONDS_PER_MINUTE = 60


class StopRules:
    """Says whether a lane may start another candidate. No rule stops one that has begun."""

    def __init__(
        self,
        limits: SearchLimits,
        *,
        stall: Stall,
        seconds_used: float,
        describe_target_met: Callable[[], str | None],
        is_replaced: Callable[[Candidate], bool],
    ) -> None:
        """`seconds_used` is how long the run had worked when it was resumed.

        `is_replaced` says whether a candidate was lost by an engineer that others can stand in for.
        """
        self._is_replaced = is_replaced
        self._last_refusal = ""
        self._describe_target_met = describe_target_met
        self._limits = limits
        self._started_at = time.monotonic() - seconds_used
        self._stall = stall
        self._in_progress = 0
        self._drops_in_a_row = 0
        self._refusals_in_a_row = 0
        self._candidate_ended = ChangeSignal()

    @property
    def stop_reason(self) -> str:
        """The target, if it is met, and otherwise the rule that last refused a lane, in words."""
        return self._describe_target_met() or self._last_refusal

    @property
    def is_target_met(self) -> bool:
        return self._describe_target_met() is not None

    async def admit(self, generation: int) -> bool:
        """Whether a lane may start this generation's candidate. If so, it counts against the patience."""
        limits = self._limits
        if limits.generations and generation > limits.generations:
            self._last_refusal = f"reached {counted(limits.generations, 'generation')}"
            return False
        while reason := self._describe_target_met() or self._stall.reason_to_stop():
            if not self._in_progress:
                self._last_refusal = reason
                return False
            # A candidate in progress may yet gain, or have the leader revoked.
            await self._candidate_ended.next.wait()
        if self.is_out_of_time():
            return False
        self._stall.count_start()
        return True

    def is_out_of_time(self) -> bool:
        """Whether the run's minutes are used up. If so, that becomes the reason for stopping."""
        minutes = self._limits.minutes
        if minutes is None or time.monotonic() - self._started_at < minutes * _SECONDS_PER_MINUTE:
            return False
        self._last_refusal = f"reached its limit of {minutes:g} min"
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
        """Note how a candidate ended. Raise if too many in a row were dropped, or were refused."""
        self._stall.count_outcome(record)
        if self._is_replaced(record):
            return
        match record.status:
            case CandidateStatus.PASSED_OVER:
                return
            case CandidateStatus.REFUSED:
                self._refusals_in_a_row += 1
                if self._refusals_in_a_row >= _MAX_REFUSALS_IN_A_ROW:
                    raise FailClosedError(
                        f"{self._refusals_in_a_row} candidates in a row were lost to a bad request "
                        f"or to refused content: {record.detail}"
                    )
            case CandidateStatus.DROPPED:
                self._refusals_in_a_row = 0
                self._drops_in_a_row += 1
                if self._drops_in_a_row >= _MAX_DROPS_IN_A_ROW:
                    raise FailClosedError(
                        f"{self._drops_in_a_row} candidates in a row were dropped: {record.detail}"
                    )
            case _:
                self._refusals_in_a_row = 0
                self._drops_in_a_row = 0

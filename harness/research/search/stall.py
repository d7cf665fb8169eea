"""How long a search has gone without a gain, and what follows: other methods, and in the end a stop.

With a patience that the user gave, the search never changes method, and stops when that is used up. A
rehearsal, or a search whose proposers cost nothing, does the same with the default patience. Any other
search has money to measure its effort by, and goes on for as long as that allows.
"""

import time
from collections import deque
from collections.abc import Sequence

from harness.ledger import stalls
from harness.ledger.accounts import RunMode
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.limits import PATIENCE, SearchLimits
from harness.research.prompts.assignment import Method
from harness.research.roles import Roles
from harness.research.search.trial import WITHOUT_AN_ANSWER
from harness.runtime.context import RunContext
from harness.spend.money import dollars
from harness.text import counted

# Half of the default patience, so that every method has had a turn before the search can stop.
_GENERATIONS_BEFORE_STALL = 5
_METHODS: tuple[Method | None, ...] = ("bolder", "runner_up", "specialist", None, None, None)
"""A stalled search goes round these, a generation for each. None is the usual method."""
_GENERATIONS_OF_ABSTAINING = 20
"""Long enough to go round the methods twice."""


def method_for(number: int, width: int) -> Method | None:
    """The method for the candidate with this number since the last gain. None for the usual one."""
    generations_stalled = (number - 1) // width - _GENERATIONS_BEFORE_STALL
    return _METHODS[generations_stalled % len(_METHODS)] if generations_stalled >= 0 else None


class Stall:
    """Counts the candidates and the money that have gone since the run's last gain."""

    def __init__(
        self,
        *,
        run: RunContext,
        mode: RunMode,
        roles: Roles,
        limits: SearchLimits,
        budget: int,
        before_resume: Sequence[Candidate],
    ) -> None:
        """A third of `budget` may go without a gain."""
        self.length = 0
        """How many candidates have been begun since the last gain."""
        self._run = run
        self._width = limits.width
        self._patience = limits.patience or PATIENCE
        self._has_fixed_patience = limits.patience is not None or mode == "rehearsal"
        self._budget = budget
        self._proposers = list(roles.proposers)
        self._latest_starts: deque[float] = deque(maxlen=PATIENCE * limits.width)
        self._abstentions_in_a_row = 0
        self._spent_before_gain: int | None = None
        promotion_times = [record.ended_at or 0 for record in before_resume if record.rank is not None]
        self._last_gain_at = max(promotion_times, default=0)

        for record in before_resume:
            self._latest_starts.append(record.started_at)
            if record.started_at > self._last_gain_at:
                self.length += 1
                if record.status != CandidateStatus.UNFINISHED:
                    self.count_outcome(record)

    def count_start(self) -> None:
        """Note that a lane has begun a candidate."""
        self.length += 1
        self._latest_starts.append(time.time())

    def count_outcome(self, record: Candidate) -> None:
        """Note how a candidate ended."""
        if record.status == CandidateStatus.PROMOTED:
            self.length = 0
            self._last_gain_at = time.time()
            self._spent_before_gain = None
        if record.status == CandidateStatus.PASSED_OVER and record.started_at > self._last_gain_at:
            self.length -= 1
        if record.status == CandidateStatus.ABSTAINED:
            self._abstentions_in_a_row += 1
        elif record.status not in WITHOUT_AN_ANSWER:
            self._abstentions_in_a_row = 0

    def method(self) -> Method | None:
        """The method for the candidate that has just been begun. None for the usual one."""
        method = method_for(self.length, self._width)
        return method if method and self._goes_by_money() else None

    def reason_to_stop(self) -> str | None:
        """The rule by which the search should give up for lack of gain, in words. None if it should go on."""
        if self.length < self._patience * self._width:
            return None
        if not self._goes_by_money():
            return f"no gain in {counted(max(self._patience, self.length // self._width), 'generation')}"
        if self._abstentions_in_a_row >= _GENERATIONS_OF_ABSTAINING * self._width:
            return f"every method keeps abstaining: {self._abstentions_in_a_row} candidates in a row"
        spent = self._spent_since_gain()
        if 3 * spent < self._budget:
            return None
        return (
            f"no gain in {self.length} candidates and {dollars(spent)}, "
            f"a third of its budget of {dollars(self._budget)}"
        )

    def _goes_by_money(self) -> bool:
        """Whether money ends this search. The latest calls decide, since a chain may fall to a free link."""
        if self._has_fixed_patience:
            return False
        return self._run.database.read(stalls.has_paid, self._run.id, self._proposers, self._latest_starts[0])

    def _spent_since_gain(self) -> int:
        # Read once for each gain, since it adds up the run's requests. If one of those is later found to
        # have cost less, the search only goes on for that much longer.
        if self._spent_before_gain is None:
            database = self._run.database
            self._spent_before_gain = database.read(stalls.spent_before, self._run.id, self._last_gain_at)
        return self._run.gate.balance().spent - self._spent_before_gain

"""Booking an engineer for each candidate, and crediting it with what the candidate cost and gained.

`allocation.py` ranks the engineers by gain per dollar, and `availability.py` leaves out those that cannot
work. All but the links' health follows from the ledger, so a resume rebuilds it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.events.stream import warn
from harness.ledger import engineers
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.research.search.allocation import Allocation, Choice, relative_gain
from harness.research.search.availability import Availability
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.trial import WITHOUT_AN_ANSWER
from harness.runtime.context import RunContext
from harness.spend.money import dollars

_NOT_ENDED = (CandidateStatus.UNFINISHED, CandidateStatus.AWAITING_APPROVAL)


@dataclass(frozen=True)
class Booking:
    """The engineer of a candidate that has not ended, and why it was chosen, in words."""

    engineer: str
    why: str = ""
    is_short_of_money: bool = False
    """Whether it stands in for one that the run can no longer afford."""


@dataclass(frozen=True, kw_only=True, slots=True)
class _Result:
    candidate_id: str
    engineer: str
    cost: int
    has_abstained: bool


class Engineers:
    """A run's engineers, with the candidates that each is working on."""

    def __init__(
        self,
        *,
        run: RunContext,
        availability: Availability,
        leaderboard: Leaderboard,
        width: int,
        before_resume: Sequence[Candidate],
    ) -> None:
        self.availability = availability
        self._run = run
        self._leaderboard = leaderboard
        self._width = width
        self._names = availability.names
        self._bookings: dict[str, Booking] = {}
        """By the candidate's id."""
        self._results: list[_Result] = []
        """In the order in which the candidates ended."""

        for record in sorted(before_resume, key=lambda record: record.ended_at or 0):
            if record.role not in self._names:
                continue
            if record.status in _NOT_ENDED:
                self._bookings[record.id] = Booking(record.role)
            elif self._has_choice:
                self._add_result(record)
        self._rebuild_allocation()

    @property
    def _has_choice(self) -> bool:
        return len(self._names) > 1

    def ranked(self) -> list[Booking]:
        """List the engineers that may take the next candidate, the most deserving first. Never empty."""
        if not self._has_choice:
            return [Booking(self._names[0])]
        if self._count_revoked() != self._revoked:
            self._rebuild_allocation()
        choices = {choice.engineer: choice for choice in self._allocation.rank()}
        ready = self.availability.ready({name: self._allocation.accounts[name].in_flight for name in choices})
        first = next(iter(choices))
        if ready and ready[0] != first:
            return [Booking(name, f"the {first} is not available") for name in ready]
        return [Booking(name, self._explain(choices[name])) for name in ready or choices]

    def book(self, record: Candidate, booking: Booking) -> None:
        """Count a candidate as this engineer's, and as in flight."""
        self.release(record)
        self._bookings[record.id] = booking
        self._allocation.begin(booking.engineer)

    def booking_for(self, record: Candidate) -> Booking:
        """Return a candidate's booking. One that a resume has carried on may need a new one."""
        if record.id not in self._bookings:
            self.book(record, self.ranked()[0])
        return self._bookings[record.id]

    def release(self, record: Candidate) -> None:
        """Drop a candidate's booking, if it has one."""
        if booking := self._bookings.pop(record.id, None):
            self._allocation.end(booking.engineer)

    def count_outcome(self, record: Candidate) -> None:
        """Note a candidate's new status."""
        if record.status in _NOT_ENDED:
            return
        self.release(record)
        if not self._has_choice or record.role not in self._names:
            return
        was_resting = self.availability.is_resting(record.role)
        if result := self._add_result(record):
            self._record(result, self._gains())
        if self.availability.is_resting(record.role) and not was_resting:
            warn("an engineer gave no answer, so it rests while the others go on", role=record.role)

    def is_replaced(self, record: Candidate) -> bool:
        """Whether this candidate's engineer gave no answer, and another goes on in its place."""
        return _had_no_answer(record) and self.availability.is_resting(str(record.role))

    def weighted_by_cost(self, generation: int) -> int:
        """Return a lane's generation, with each candidate counted by its share of the highest mean cost.

        Advisers and specialists take their turns by this. Otherwise they would outspend a cheap engineer.
        """
        return math.ceil(generation * self._allocation.mean_weight)

    def _add_result(self, record: Candidate) -> _Result | None:
        """Keep the result of a candidate that has ended, and return it. None if it says nothing."""
        name = str(record.role)
        self.availability.count_outcome(name, has_answered=not _had_no_answer(record))
        cost = self._run.database.read(engineers.cost_of_candidate, record)
        if _had_no_answer(record) and not cost:  # or an outage would make it look cheap
            return None
        has_abstained = record.status == CandidateStatus.ABSTAINED
        result = _Result(candidate_id=record.id, engineer=name, cost=cost, has_abstained=has_abstained)
        self._results.append(result)
        return result

    def _record(self, result: _Result, gains: Mapping[str, float]) -> None:
        gain = gains.get(result.candidate_id, 0)
        self._allocation.record(
            result.engineer, cost=result.cost, gain=gain, has_abstained=result.has_abstained
        )

    def _rebuild_allocation(self) -> None:
        """Give a new allocation all that has happened, so that a revoked promotion no longer counts."""
        self._revoked = self._count_revoked()
        self._allocation = Allocation(self._names, self._width)
        gains = self._gains()
        for result in self._results:
            self._record(result, gains)
        for booking in self._bookings.values():
            self._allocation.begin(booking.engineer)

    def _gains(self) -> dict[str, float]:
        """Return what each leader gained on the one before it, by its id."""
        return {
            leader.id: relative_gain(leader.score, leader.record.score_of(before.record) or 0)
            for before, leader in pairwise(self._leaderboard.leaders)
            if leader.record.scorer == before.record.scorer
        }

    def _count_revoked(self) -> int:
        return len(self._leaderboard.ever_led) - len(self._leaderboard.leaders)

    def _explain(self, choice: Choice) -> str:
        match choice.reason:
            case "start":
                return "it has no result yet"
            case "plateau":
                return "a plateau: the others have gained nothing since its last candidate"
            case "gain_per_dollar":
                return "gain per dollar of late: " + "; ".join(
                    f"{name} {each.gain:.3g} for {dollars(round(each.spent))}, {each.in_flight} in flight"
                    for name, each in self._allocation.accounts.items()
                )


def _had_no_answer(record: Candidate) -> bool:
    """Whether a candidate was lost because its proposer's call failed."""
    return record.status in WITHOUT_AN_ANSWER and record.reached < Milestone.PROPOSED

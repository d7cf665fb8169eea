"""Estimating what one more candidate could cost, so that none is begun that cannot be judged."""

from dataclasses import dataclass

from harness.ledger.candidates import Candidate
from harness.research.roles import Roles
from harness.research.search.advisers import Advisers
from harness.research.search.assignment_briefs import AssignmentBriefs
from harness.research.search.engineers import Booking, Engineers
from harness.research.search.role_calls import RoleCaller
from harness.spend.gate import Gate
from harness.spend.pacing import Forecast, needed_for


@dataclass(frozen=True, kw_only=True)
class CandidateForecaster:
    """Books the best engineer that the money allows, and lists the payments on the way to promotion."""

    roles: Roles
    engineers: Engineers
    advisers: Advisers
    assignments: AssignmentBriefs
    caller: RoleCaller
    gate: Gate

    async def forecast(self, record: Candidate) -> list[Forecast]:
        """Return a forecast for each role's call, and one for the costly steps.

        If no engineer fits the money that is left, they are for the one that needs least.
        """
        # The other briefs do not exist yet. They hold the same task and program, so the engineer's stands in.
        brief = await self.assignments.for_proposer(self.assignments.default_assignment())
        advisers = self.advisers.due(self.engineers.weighted_by_cost(record.generation or 0))
        self.engineers.release(record)  # from an earlier forecast, for which there was no room
        bookings = self.engineers.ranked()
        too_costly: dict[Booking, list[Forecast]] = {}
        for booking in bookings:
            contract = self.roles.engineers[booking.engineer]
            calls = await self.caller.forecast([*advisers, contract, *self.roles.judges], brief)
            if len(bookings) == 1 or needed_for(calls) <= (await self.gate.tightest_cap()).left:
                self._book(record, booking, instead_of=[each.engineer for each in too_costly])
                return calls
            too_costly[booking] = calls
        cheapest = min(too_costly, key=lambda booking: needed_for(too_costly[booking]))
        self.engineers.book(record, cheapest)
        return too_costly[cheapest]

    async def forecast_checks(self) -> list[Forecast]:
        """Return the forecasts for a candidate that needs no proposer."""
        brief = await self.assignments.for_proposer(self.assignments.default_assignment())
        return await self.caller.forecast(self.roles.judges, brief)

    def _book(self, record: Candidate, booking: Booking, *, instead_of: list[str]) -> None:
        for engineer in instead_of:
            self.engineers.availability.say_left_out(
                engineer, "the money left is too little for its call and the judges"
            )
        if instead_of:
            why = f"the money left is too little for the {' or the '.join(instead_of)}"
            booking = Booking(booking.engineer, why, is_short_of_money=True)
        self.engineers.book(record, booking)

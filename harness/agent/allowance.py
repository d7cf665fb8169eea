"""The turns and dollars that a call with tools has left, and when its role is asked to finish."""

from typing import Any

from harness.contracts.contract import Contract
from harness.contracts.envelopes.pair import CodeReview, ImplementationReview, Plan, PlanReview, Ranking
from harness.contracts.envelopes.research import Attack, Review
from harness.routing.table import Route
from harness.routing.turn import TurnOutcome
from harness.spend.gate import Gate
from harness.spend.money import NANOS_PER_USD
from harness.templates import render

_AUTHOR_TURNS = 30
_JUDGE_TURNS = 10
_VERDICTS = (Attack, Review, PlanReview, ImplementationReview, CodeReview, Ranking)
CALLS_IN_BUDGET = 10
# A turn may cost all that it reserves, and the one after it reserves a little more.
_RESERVATIONS_TO_GO_ON = 2.2


def max_turns_of(contract: Contract[Any], route: Route) -> int:
    """The route's `max_turns`, or else the default for this kind of role."""
    if route.max_turns:
        return route.max_turns
    if contract.envelope in _VERDICTS:
        return _JUDGE_TURNS
    if "edit" in contract.policy.tools or contract.envelope is Plan:
        return _AUTHOR_TURNS
    return 1


class Allowance:
    """Counts one call's turns and dollars. It only advises the role: the gate holds the caps."""

    def __init__(self, gate: Gate, max_turns: int, keep_back: int, calls_in_budget: int) -> None:
        self._gate = gate
        self._keep_back = keep_back
        self._spent = 0
        self._last_reserved = 0
        self._share = gate.balance().limit // calls_in_budget
        self._call_cap = self._share
        self.turns_left = max_turns
        self.spent_before_resume = 0

    @property
    def least_cap(self) -> int:
        """The call's share of the budget, or its last turn's cap if that is more. A route's cap wins."""
        return max(self._share, self._call_cap)

    def count(self, outcome: TurnOutcome[Any], *, is_replayed: bool) -> None:
        """Add a turn's cost. A turn that got no reply uses up none of the turns."""
        self._spent += outcome.cost
        if is_replayed:
            self.spent_before_resume = self._spent
        if outcome.reply and outcome.reply.turn:
            self.turns_left -= 1
            self._call_cap = outcome.call_cap
            self._last_reserved = outcome.reply.turn.reserved

    async def describe(self) -> str:
        """Tell the role what is left, and to finish if its next turn may be the last."""
        run_cap = await self._gate.tightest_cap_as_committed()
        left = max(min(self._call_cap - self._spent, run_cap.left - self._keep_back), 0)
        return render(
            "agent",
            "allowance.j2",
            turns=self.turns_left,
            dollars=f"${left / NANOS_PER_USD:,.2f}" if self._last_reserved else None,
            must_finish=self.turns_left <= 1 or left < _RESERVATIONS_TO_GO_ON * self._last_reserved,
        ).strip()

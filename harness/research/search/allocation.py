"""The policy that shares a search's dollars among its engineers. It reads nothing and asks no model.

1. At the start, the engineers take the lanes in turn, until each has a result.
2. Then the next candidate goes to the engineer with the most gain for each dollar:

       (its gains + a bonus) / (its dollars + the likely cost of its candidates in flight)

   The bonus is a share of a typical gain, the same for all. So one that has gained nothing still gets a few
   dollars, and when none gains, they all get the same.
3. Gains and dollars fade as more is spent, so a change in who gains is noticed.
4. On a plateau, an engineer that has been left out of it gets the next candidate. A plateau is a sum spent
   with no gain, or a series of abstentions.

`make bench-search` measures this module, and the constants were chosen with it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Reason = Literal["start", "gain_per_dollar", "plateau"]
_GENERATIONS_OF_ABSTAINING = 5
"""Well short of the number that stops a run, so that every engineer is asked before then."""


@dataclass(frozen=True, kw_only=True)
class Constants:
    """The policy's constants. A unit of money is the mean cost of the costliest engineer's candidates."""

    half_life: float = 10
    """Evidence counts for half once this much more has been spent."""
    plateau: float = 3
    """An engineer gets a turn once the others have spent this much with no gain."""
    least_cost: float = 0.05
    """A candidate counts as costing at least this, since it takes a lane and the scorer."""
    bonus: float = 0.5
    """The share of a typical gain with which every engineer is credited."""


@dataclass(frozen=True)
class Choice:
    """An engineer, and why it would get the next candidate."""

    engineer: str
    reason: Reason


@dataclass
class Account:
    """What is known of one engineer. Money is in nano-dollars."""

    gain: float = 0
    """Faded."""
    spent: float = 0
    """Faded."""
    in_flight: int = 0
    candidates: int = 0
    total_cost: float = 0
    spent_by_others: float = 0
    """Since the last gain, or since one of its own candidates ended."""
    abstentions_by_others: int = 0
    """In a row, since one of its own candidates ended."""

    @property
    def mean_cost(self) -> float:
        """Of its candidates, with their judges."""
        return self.total_cost / self.candidates if self.candidates else 0


class Allocation:
    """Ranks the engineers. Its state follows from the candidates in flight, and those that ended."""

    def __init__(self, engineers: Sequence[str], width: int, constants: Constants | None = None) -> None:
        self.accounts = {name: Account() for name in engineers}
        self._constants = constants or Constants()
        self._first_lanes = math.ceil(width / len(engineers))
        self._most_abstentions = _GENERATIONS_OF_ABSTAINING * width
        self._unit_cost = 1.0
        """At least a nano-dollar, so that if all are free, each candidate counts the same."""
        self._gain_count = 0.0
        """Faded."""

    @property
    def mean_weight(self) -> float:
        """What the mean candidate has cost, in units."""
        accounts = self.accounts.values()
        count = sum(account.candidates for account in accounts)
        weights = (each.candidates * (self._counted(each.mean_cost) / self._unit_cost) for each in accounts)
        return sum(weights) / count if count else 1

    def begin(self, engineer: str) -> None:
        """Count a candidate as in flight."""
        self.accounts[engineer].in_flight += 1

    def end(self, engineer: str) -> None:
        """Count a candidate as no longer in flight."""
        self.accounts[engineer].in_flight -= 1

    def record(self, engineer: str, *, cost: float, gain: float, has_abstained: bool = False) -> None:
        """Add the result of a candidate. `cost` is in nano-dollars, and includes its judges."""
        own = self.accounts[engineer]
        own.candidates += 1
        own.total_cost += cost
        self._unit_cost = max(1, *(account.mean_cost for account in self.accounts.values()))
        cost = self._counted(cost)
        fade = 0.5 ** (cost / self._unit_cost / self._constants.half_life)
        for account in self.accounts.values():
            account.gain *= fade
            account.spent *= fade
            account.spent_by_others = 0 if gain or account is own else account.spent_by_others + cost
            is_series = has_abstained and account is not own
            account.abstentions_by_others = account.abstentions_by_others + 1 if is_series else 0
        own.gain += gain
        own.spent += cost
        self._gain_count = self._gain_count * fade + (gain > 0)

    def rank(self) -> list[Choice]:
        """List every engineer, the most deserving first."""
        gains = sum(account.gain for account in self.accounts.values())
        bonus = (self._constants.bonus * gains / self._gain_count if self._gain_count else 0) or 1
        standings = {name: self._standing(account, bonus) for name, account in self.accounts.items()}
        return [Choice(name, standings[name][2]) for name in sorted(standings, key=standings.__getitem__)]

    def _standing(self, account: Account, bonus: float) -> tuple[int, float, Reason]:
        """Return a tier, a figure that orders engineers within it, and the reason. Less goes first."""
        if not account.candidates:
            # Its cost is unknown, so it gets no more than its share of the lanes.
            return 0 if account.in_flight < self._first_lanes else 3, account.in_flight, "start"
        is_plateau = (
            account.spent_by_others >= self._constants.plateau * self._unit_cost
            or account.abstentions_by_others >= self._most_abstentions
        )
        if is_plateau and not account.in_flight:
            return 1, -account.spent_by_others, "plateau"
        dollars = account.spent + account.in_flight * self._counted(account.mean_cost)
        return 2, dollars / (account.gain + bonus), "gain_per_dollar"

    def _counted(self, cost: float) -> float:
        return max(cost, self._constants.least_cost * self._unit_cost, 1)


def relative_gain(score: float, score_before: float) -> float:
    """The size of a change of score, as a share of the larger score. So every halving counts the same."""
    return abs(score - score_before) / (max(abs(score), abs(score_before)) or 1)

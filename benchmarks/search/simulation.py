"""One simulated run: lanes that ask scripted engineers, and judges, until the budget is spent.

As in the product, a candidate is made from the leader of its start, and is superseded if another lane has
passed it by the time that it is scored or judged. No run stops for lack of gain.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from benchmarks.search.worlds import World
from harness.research.search.allocation import Allocation, Constants, relative_gain
from harness.spend.money import NANOS_PER_USD

_COST_SPREAD = 0.4
_LARGEST_STEP = 0.5

Chooser = Callable[[Allocation], list[str]]
"""Lists the engineers that may take the next candidate, the first choice first."""


@dataclass(order=True)
class _Candidate:
    due_at: float
    engineer: str = field(compare=False)
    progress: float = field(compare=False)
    """The share of the gap that it has closed."""
    usd: float = field(compare=False)
    is_with_judges: bool = field(default=False, compare=False)


def _noisy(random: Random, mean: float, spread: float) -> float:
    return mean * math.exp(random.gauss(-(spread**2) / 2, spread))


class Simulation:
    """A run in one world. On one seed, an engineer's nth call has the same luck whoever chooses."""

    def __init__(self, world: World, choose: Chooser, seed: int, constants: Constants | None = None) -> None:
        self.progress = 0.0
        """The share of the gap that the leader has closed."""
        self.spent = dict.fromkeys(world.engineers, 0.0)
        self._world = world
        self._choose = choose
        self._allocation = Allocation(list(world.engineers), world.width, constants)
        self._luck = {name: Random(f"{seed} {name}") for name in world.engineers}
        self._judges_luck = Random(f"{seed} judges")
        self._in_flight: list[_Candidate] = []
        self._now = 0.0

    def run(self) -> None:
        self._fill_lanes()
        while self._in_flight:
            candidate = heapq.heappop(self._in_flight)
            self._now = candidate.due_at
            if candidate.progress > self.progress and not candidate.is_with_judges:
                self._send_to_judges(candidate)
            else:
                self._end(candidate)
                self._fill_lanes()

    def _fill_lanes(self) -> None:
        world = self._world
        while len(self._in_flight) < world.width:
            left = world.budget_usd - sum(self.spent.values()) - world.judges_usd
            fitting = (name for name in self._choose(self._allocation) if world.engineers[name].usd <= left)
            if (name := next(fitting, None)) is None:
                return
            self._begin(name)

    def _begin(self, name: str) -> None:
        engineer = self._world.engineers[name]
        luck = self._luck[name]
        effort = _noisy(luck, 1, _COST_SPREAD)
        step = 0.0
        if luck.random() < engineer.chance:
            step = min(_noisy(luck, engineer.step, self._world.gain_spread), _LARGEST_STEP)
        if not engineer.gains_from <= self.progress < engineer.gains_until:
            step = 0
        progress = self.progress + step * (1 - self.progress)
        usd = effort * engineer.usd
        self.spent[name] += usd
        self._allocation.begin(name)
        due_at = self._now + effort * engineer.minutes
        heapq.heappush(self._in_flight, _Candidate(due_at, name, progress, usd))

    def _send_to_judges(self, candidate: _Candidate) -> None:
        candidate.is_with_judges = True
        candidate.usd += self._world.judges_usd
        self.spent[candidate.engineer] += self._world.judges_usd
        candidate.due_at += self._world.judges_minutes
        heapq.heappush(self._in_flight, candidate)

    def _end(self, candidate: _Candidate) -> None:
        world = self._world
        is_refused = candidate.is_with_judges and self._judges_luck.random() < world.refused_share
        gain = 0.0
        if candidate.progress > self.progress and not is_refused:
            gain = relative_gain(world.score_at(candidate.progress), world.score_at(self.progress))
            self.progress = candidate.progress
        self._allocation.end(candidate.engineer)
        self._allocation.record(candidate.engineer, cost=candidate.usd * NANOS_PER_USD, gain=gain)

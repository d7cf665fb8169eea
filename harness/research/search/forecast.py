"""Estimating what one more candidate could cost, so that none is begun that cannot be judged."""

from dataclasses import dataclass
from typing import Any

from harness.contracts.contract import Contract
from harness.research.evaluation.costly_steps import CostlySteps
from harness.research.roles import Roles
from harness.research.search.advisers import Advisers
from harness.research.search.selection import WorkSelector
from harness.routing.dispatcher import Dispatcher
from harness.spend.pacing import Forecast


@dataclass(frozen=True, kw_only=True)
class CandidateForecaster:
    """Lists the payments that a candidate needs on its way to promotion."""

    roles: Roles
    advisers: Advisers
    selector: WorkSelector
    dispatcher: Dispatcher
    costly_steps: CostlySteps

    async def forecast(self, generation: int) -> list[Forecast]:
        """Return a forecast for each role's call, and one for the costly steps."""
        # The other briefs do not exist yet. They hold the same task and program, so the engineer's stands in.
        brief = await self.selector.brief_for(self.selector.default_assignment())
        contracts: list[Contract[Any]] = [*self.advisers.due(generation), *self.roles.core]
        if self.roles.operator and self.costly_steps.steps:
            contracts.append(self.roles.operator)
        calls = [await self.dispatcher.forecast(contract, brief) for contract in contracts]
        price = self.costly_steps.price
        return [*calls, Forecast(price, price)]

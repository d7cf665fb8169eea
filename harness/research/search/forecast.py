"""Estimating what one more candidate could cost, so that none is begun that cannot be judged."""

from dataclasses import dataclass

from harness.research.roles import Roles
from harness.research.search.advisers import Advisers
from harness.research.search.role_calls import RoleCaller
from harness.research.search.selection import WorkSelector
from harness.spend.pacing import Forecast


@dataclass(frozen=True, kw_only=True)
class CandidateForecaster:
    """Lists the payments that a candidate needs on its way to promotion."""

    roles: Roles
    advisers: Advisers
    selector: WorkSelector
    caller: RoleCaller

    async def forecast(self, generation: int) -> list[Forecast]:
        """Return a forecast for each role's call, and one for the costly steps."""
        # The other briefs do not exist yet. They hold the same task and program, so the engineer's stands in.
        brief = await self.selector.brief_for(self.selector.default_assignment())
        return await self.caller.forecast([*self.advisers.due(generation), *self.roles.core], brief)

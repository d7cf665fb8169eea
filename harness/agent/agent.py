"""`Agent`, through which every workflow asks its roles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.adapters.links import Link
from harness.agent.allowance import CALLS_IN_BUDGET, Allowance, max_turns_of
from harness.agent.loop import ToolLoop
from harness.agent.tools import Toolbox, tools_of
from harness.agent.user_folder import work_in_user_folder
from harness.agent.working_copy import WorkingCopy, open_working_copy
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT
from harness.routing.answer import RoleAnswer
from harness.routing.call import CallState
from harness.routing.dispatcher import Dispatcher
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.spend.pacing import Forecast
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost


def may_use_tools(contract: Contract[Any], table: RouteTable) -> bool:
    """Whether the role has tools and turns, and some link at a provider that takes tools."""
    route = table.routes[contract.role]
    providers = (table.providers.get(link.provider) for link in route.chain)
    has_turns = bool(tools_of(contract, route)) and max_turns_of(contract, route) > 1
    return has_turns and any(provider and provider.tools for provider in providers)


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Asks roles for one run: in turns with tools where it can, and else for a single reply."""

    run: RunContext
    table: RouteTable
    dispatcher: Dispatcher
    host: SandboxHost
    calls_in_budget: int = CALLS_IN_BUDGET
    """A call with tools may spend the run's budget over this number, unless its route sets `budget_usd`."""

    async def ask(
        self,
        contract: Contract[AnswerT],
        brief: Brief,
        step: str,
        earlier: Mapping[str, Link] | None = None,
        *,
        keep_back: int = 0,
    ) -> RoleAnswer[AnswerT]:
        """Return the role's answer, as `Dispatcher.ask` does, or raise `UnfinishedWorkError`.

        The role is asked to finish while `keep_back` nano-dollars of the run's budget are left for others.
        """
        workspace = brief.agent.workspace
        if workspace is None or not may_use_tools(contract, self.table):
            return await self.dispatcher.ask(contract, brief, step, earlier)

        async def in_turns(call: CallState[AnswerT]) -> RoleAnswer[AnswerT]:
            work = partial(self._loop, call, keep_back)
            if isinstance(workspace, Copy):
                async with open_working_copy(workspace, brief.agent, self.host) as working_copy:
                    return await work(working_copy)
            return await work_in_user_folder(
                workspace,
                work,
                writes=call.request.mode == "write",
                options=brief.agent,
                host=self.host,
                ledger_folder=self.run.ledger.folder,
            )

        return await self.dispatcher.ask(contract, brief, step, earlier, in_turns)

    async def forecast(self, contract: Contract[AnswerT], brief: Brief) -> Forecast:
        """What such a call would cost on the link that is most likely to take it."""
        forecast = await self.dispatcher.forecast(contract, brief)
        if forecast.average is None or not may_use_tools(contract, self.table):
            return forecast
        # The last turn's reservation must still fit when the earlier turns have been paid for.
        return replace(forecast, worst_case=forecast.worst_case + forecast.average)

    async def _loop(self, call: CallState[AnswerT], keep_back: int, copy: WorkingCopy) -> RoleAnswer[AnswerT]:
        max_turns = max_turns_of(call.contract, call.route)
        loop = ToolLoop(
            call,
            run=self.run,
            dispatcher=self.dispatcher,
            table=self.table,
            toolbox=Toolbox(call, copy, self.table.keys),
            allowance=Allowance(self.run.gate, max_turns, keep_back, self.calls_in_budget),
        )
        return await loop.answer()

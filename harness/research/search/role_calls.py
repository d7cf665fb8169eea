"""Asking a research role, with all that its tools need from the run."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.adapters.agent_options import Evaluate
from harness.adapters.links import Link
from harness.agent.agent import Agent, may_use_tools
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT
from harness.errors import (
    BudgetExhaustedError,
    FailClosedError,
    Failure,
    FailureKind,
    PassedOverError,
    UnfinishedError,
)
from harness.research.evaluation.case_generator import GeneratorRunner
from harness.research.evaluation.costly_steps import CostlySteps
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.seeds import try_out_seed
from harness.research.roles import Roles
from harness.research.search.history import History
from harness.research.task.definition import Task
from harness.routing.answer import RoleAnswer
from harness.routing.attempt import record_failure
from harness.sandbox.execution import Limits
from harness.spend.pacing import Forecast, needed_for

_LEAST_COMMAND_SECONDS = 300
_PROFILER_SLOWDOWN = 4


@dataclass(frozen=True, kw_only=True)
class RoleCaller:
    """Asks the roles of one run. A role that works in turns is told to leave money for those after it."""

    agent: Agent
    roles: Roles
    evaluator: Evaluator
    generators: GeneratorRunner
    costly_steps: CostlySteps
    command_limits: Limits
    history: History

    async def ask(
        self,
        contract: Contract[AnswerT],
        brief: Brief,
        step: str,
        earlier: Mapping[str, Link] | None = None,
        *,
        evaluate: Evaluate | None = None,
    ) -> RoleAnswer[AnswerT]:
        """Return the role's answer, or raise as `Agent.ask` does. Evidence that is not found is marked."""
        generate_cases = partial(self.generators.generate, seed=try_out_seed())
        options = replace(
            brief.agent,
            history=self.history.folder,
            update_history=self.history.update,
            evaluate=evaluate if "evaluate" in contract.policy.tools else None,
            generate_cases=generate_cases if self.evaluator.task.settings.cases else None,
            command_limits=self.command_limits,
            command_slot=self.evaluator.slot,
        )
        keep_back = await self._needed_after(contract, brief)
        return await self.agent.ask(
            contract, replace(brief, agent=options, marks_evidence=True), step, earlier, keep_back=keep_back
        )

    async def ask_optional(
        self, contract: Contract[AnswerT], brief: Brief, step: str, earlier: Mapping[str, Link] | None = None
    ) -> RoleAnswer[AnswerT] | None:
        """Ask a role that the run can do without. None if it is passed over, which is on the record."""
        try:
            return await self.ask(contract, brief, step, earlier)
        except PassedOverError:
            return None
        except UnfinishedError as error:
            link = self.agent.table.routes[contract.role].chain[0]
            failure = Failure(str(link), 0, FailureKind.PASSED_OVER, str(error))
            await record_failure(self.agent.run, step, contract.role, failure)
            return None

    async def forecast(self, contracts: Sequence[Contract[Any]], brief: Brief) -> list[Forecast]:
        """Forecast a call to each of these roles, and then the operator's and the costly steps."""
        operators = [self.roles.operator] if self.roles.operator and self.costly_steps.steps else []
        calls = [await self.agent.forecast(contract, brief) for contract in (*contracts, *operators)]
        price = self.costly_steps.price
        return [*calls, Forecast(price, price)]

    async def _needed_after(self, contract: Contract[Any], brief: Brief) -> int:
        """The money that a candidate still needs when this role has answered."""
        if may_use_tools(contract, self.agent.table):
            judges = self.roles.judges
            later = judges[judges.index(contract) + 1 :] if contract in judges else judges
            # A role that no link can serve says so when it is asked, which may be never.
            with suppress(FailClosedError, BudgetExhaustedError):
                return needed_for(await self.forecast(later, brief))
        return 0


def command_limits(task: Task, evaluation_seconds: float) -> Limits:
    """The limits of a role's command: the candidate's, with the time to run it under a profiler.

    A step's own timeout would be too long, since timed evaluations wait while a command runs.
    """
    seconds = max(_PROFILER_SLOWDOWN * math.ceil(evaluation_seconds), _LEAST_COMMAND_SECONDS)
    return replace(task.settings.candidate_step.limits, timeout_seconds=seconds)

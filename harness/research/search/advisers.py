"""Asking the advisory roles when they are due, and keeping their latest advice for the briefs.

An adviser is asked once in each round, which is as many generations as its contract's `every`.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import Advice, Dissection
from harness.ledger import calls, lessons
from harness.ledger.accounts import RunMode
from harness.research.search.role_calls import RoleCaller
from harness.research.task.definition import Task
from harness.runtime.context import RunContext
from harness.text import one_line

_POINT_CHARACTERS = 500
_SHOWN_SOURCES = 8

_Adviser = Contract[Advice | Dissection]
_MakeBrief = Callable[[bool], Awaitable[Brief]]
"""Makes an adviser's brief, given whether that adviser can search the web."""


class Advisers:
    """The roles that propose nothing themselves, but whose answers go into the proposers' briefs."""

    def __init__(
        self,
        *,
        contracts: Sequence[_Adviser],
        task: Task,
        mode: RunMode,
        run: RunContext,
        caller: RoleCaller,
    ) -> None:
        self.advice: dict[str, str] = {}
        """The latest from each adviser, by role."""
        self.directions: list[str] = []
        """The dissector's latest suggestions, which are shared out among the lanes."""
        # The dissector goes last, so that its directions can draw on the others.
        self._advisers = sorted(contracts, key=lambda adviser: adviser.envelope is Dissection)
        self._task_name = str(task.folder)
        self._mode = mode
        self._run = run
        self._caller = caller
        self._last_round: dict[str, int] = {}
        self._first_round_lock = asyncio.Lock()
        self._is_first_round_over = not contracts

    async def restore(self) -> None:
        """Take up the advice that was given before the run was resumed."""
        envelope_types = {adviser.role: adviser.envelope for adviser in self._advisers}
        steps = await self._run.database.transact(calls.results_under, self._run.id, "round")
        for name, result, answered_at in steps:
            round_number, role = name.split("/", 1)
            if role in envelope_types:
                self._last_round[role] = max(int(round_number), self._last_round.get(role, 0))
                envelope = envelope_types[role].model_validate(json.loads(result)["envelope"])
                await self._keep(role, envelope, answered_at)

    def due(self, generation: int) -> list[_Adviser]:
        """Return the advisers that have not yet been asked in this generation's round."""
        return [
            adviser
            for adviser in self._advisers
            if _round_of(adviser, generation) > self._last_round.get(adviser.role, 0)
        ]

    def lessons(self) -> list[str]:
        """Return the dissector's latest lessons about the task, which outlast a run."""
        return self._run.database.read(lessons.read, self._mode, self._task_name)

    async def consult(self, generation: int, make_brief: _MakeBrief) -> None:
        """Ask those that are due. Every lane waits for the first round, and later only the one that asks."""
        if self._is_first_round_over:
            await self._ask_those_due(generation, make_brief)
            return
        async with self._first_round_lock:
            await self._ask_those_due(generation, make_brief)
            self._is_first_round_over = True

    async def _ask_those_due(self, generation: int, make_brief: _MakeBrief) -> None:
        due = self.due(generation)
        for adviser in due:  # before any wait, so that no other lane asks them too
            self._last_round[adviser.role] = _round_of(adviser, generation)
        for adviser in due:
            step = f"round/{_round_of(adviser, generation)}/{adviser.role}"
            brief = await make_brief(self._caller.agent.dispatcher.can_search(adviser))
            if answer := await self._caller.ask_optional(adviser, replace(brief, subject=step), step):
                await self._keep(adviser.role, answer.envelope, time.time())

    async def _keep(self, role: str, envelope: Advice | Dissection, answered_at: float) -> None:
        if envelope.decision == "abstain":
            return
        if isinstance(envelope, Dissection):
            self.directions = _shortened(envelope.directions)
            await self._run.database.transact(
                lessons.replace, self._mode, self._task_name, _shortened(envelope.lessons), answered_at
            )
        else:
            self.advice[role] = _as_bullet_list(envelope)


def _round_of(adviser: _Adviser, generation: int) -> int:
    return (generation - 1) // adviser.policy.every + 1


def _as_bullet_list(envelope: Advice) -> str:
    sources = [f"Source, unchecked: {item.ref}" for item in envelope.evidence if item.kind == "source"]
    points = _shortened([*envelope.advice, *sources[:_SHOWN_SOURCES]])
    return "\n".join(f"- {point}" for point in points)


def _shortened(points: Sequence[str]) -> list[str]:
    return [one_line(point, _POINT_CHARACTERS) for point in points]

"""Asking the advisory roles when they are due, and keeping their latest advice for the briefs.

An adviser is asked once in each round, which is as many generations as its contract's `every`. A promotion
outdates its advice, so its turn of the next round is then brought forward. It never gets more than one round
ahead, so promotions cost a run at most one more call to each adviser.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import Advice, Dissection
from harness.ledger import lessons
from harness.ledger.accounts import RunMode
from harness.ledger.candidates import Candidate
from harness.ledger.journal import read_latest_result, read_results_below
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.search.leaderboard import Leaderboard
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
        leaderboard: Leaderboard,
    ) -> None:
        self.advice: dict[str, str] = {}
        """The latest from each adviser, by role."""
        self.directions: list[str] = []
        """The dissector's latest suggestions for the lanes, less those that have been carried out since."""
        self._directed_at = 0.0
        self._leaderboard = leaderboard
        self._leader_seen: dict[str, ScoredCandidate] = {}
        """By role, the leader when that adviser was last asked."""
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
        steps = await self._run.database.transact(read_results_below, self._run.id, "round")
        for name, result, answered_at in steps:
            round_number, role = name.split("/", 1)
            if role in envelope_types:
                self._last_round[role] = max(int(round_number), self._last_round.get(role, 0))
                self._leader_seen[role] = self._leader_at(answered_at)
                envelope = envelope_types[role].model_validate(json.loads(result)["envelope"])
                await self._keep(role, envelope, answered_at)

    def end_direction_of(self, record: Candidate) -> None:
        """End the direction that a valid candidate was given. It has been carried out, with a gain or not."""
        is_from_before = record.ended_at is not None and record.ended_at <= self._directed_at
        if self.directions and not is_from_before:
            stored = self._run.database.read(read_latest_result, self._run.id, f"{record.step}/choice")
            slant = Assignment.model_validate_json(str(stored)).slant
            self.directions = [direction for direction in self.directions if direction != slant]

    def outdated(self) -> list[str]:
        """Return the roles whose advice is about a program that no longer leads."""
        return [each.role for each in self._advisers if each.role in self.advice and self._is_outdated(each)]

    def due(self, generation: int) -> list[_Adviser]:
        """Return the advisers that have a turn to take in this generation."""
        return [each for each in self._advisers if self._round_due(each, generation)]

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
        turns = [(adviser, self._round_due(adviser, generation)) for adviser in self.due(generation)]
        for adviser, round_number in turns:  # before any wait, so that no other lane asks them too
            self._last_round[adviser.role] = round_number
            self._leader_seen.pop(adviser.role, None)
        for adviser, round_number in turns:
            step = f"round/{round_number}/{adviser.role}"
            self._leader_seen[adviser.role] = self._leaderboard.best
            brief = await make_brief(self._caller.agent.dispatcher.can_search(adviser))
            if answer := await self._caller.ask_optional(adviser, replace(brief, subject=step), step):
                await self._keep(adviser.role, answer.envelope, time.time())

    def _round_due(self, adviser: _Adviser, generation: int) -> int:
        """Return the round whose turn the adviser should take now, or else 0."""
        current = (generation - 1) // adviser.policy.every + 1
        last = self._last_round.get(adviser.role, 0)
        if current > last:
            return current
        return current + 1 if current == last and self._is_outdated(adviser) else 0

    def _is_outdated(self, adviser: _Adviser) -> bool:
        """Whether the leader has changed since the adviser saw it. One that searches the web sees none."""
        seen = self._leader_seen.get(adviser.role)
        if seen is None or self._caller.agent.dispatcher.can_search(adviser):
            return False
        best = self._leaderboard.best
        return seen is not best and seen.code != best.code

    def _leader_at(self, moment: float) -> ScoredCandidate:
        leaders = self._leaderboard.ever_led.values()
        return [each for each in leaders if not each.record.lane or each.record.led_from <= moment][-1]

    async def _keep(self, role: str, envelope: Advice | Dissection, answered_at: float) -> None:
        if envelope.decision == "abstain":
            return
        if isinstance(envelope, Dissection):
            self.directions = _shortened(envelope.directions)
            self._directed_at = answered_at
            await self._run.database.transact(
                lessons.replace, self._mode, self._task_name, _shortened(envelope.lessons), answered_at
            )
        else:
            self.advice[role] = _as_bullet_list(envelope)


def _as_bullet_list(envelope: Advice) -> str:
    sources = [f"Source, unchecked: {item.ref}" for item in envelope.evidence if item.kind == "source"]
    points = _shortened([*envelope.advice, *sources[:_SHOWN_SOURCES]])
    return "\n".join(f"- {point}" for point in points)


def _shortened(points: Sequence[str]) -> list[str]:
    return [one_line(point, _POINT_CHARACTERS) for point in points]

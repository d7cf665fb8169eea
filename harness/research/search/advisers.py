"""Asking the advisory roles in their turn, and keeping their latest word for the briefs."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import Advice, Dissection
from harness.errors import NoValidAnswerError
from harness.events.stream import warn
from harness.ledger import calls, lessons
from harness.ledger.accounts import RunMode
from harness.ledger.database import Database
from harness.routing.dispatcher import Dispatcher
from harness.text import one_line

_Adviser = Contract[Advice | Dissection]
_BriefFor = Callable[[bool], Awaitable[Brief]]
"""Is given whether the adviser can search the web."""
_POINT_CHARACTERS = 500
_SHOWN_SOURCES = 8


class Advisers:
    def __init__(
        self,
        advisers: Sequence[_Adviser],
        dispatcher: Dispatcher,
        database: Database,
        book: RunMode,
        task: str,
    ) -> None:
        self.advice: dict[str, str] = {}
        self.directions: list[str] = []
        # The dissector goes last, so that its directions can draw on the others.
        self._advisers = sorted(advisers, key=lambda adviser: adviser.envelope is Dissection)
        self._dispatcher = dispatcher
        self._database = database
        self._key = (book, task)
        self._rounds: dict[str, int] = {}
        self._first_round = asyncio.Lock()
        self._heard = not advisers

    async def recall(self, run_id: str) -> None:
        """What was said before the run was resumed."""
        shapes = {adviser.role: adviser.envelope for adviser in self._advisers}
        for name, result, said_at in await self._database.transact(calls.results_under, run_id, "round"):
            number, role = name.split("/", 1)
            if role in shapes:
                self._rounds[role] = max(int(number), self._rounds.get(role, 0))
                await self._take(role, shapes[role].model_validate(json.loads(result)["envelope"]), said_at)

    def due(self, generation: int) -> list[_Adviser]:
        return [a for a in self._advisers if _round_of(a, generation) > self._rounds.get(a.role, 0)]

    def lessons(self) -> list[str]:
        return self._database.read(lessons.read, *self._key)

    async def consult(self, generation: int, brief: _BriefFor) -> None:
        """Every lane waits for the first advice. After that only the lane that asks does."""
        if self._heard:
            await self._ask_those_due(generation, brief)
            return
        async with self._first_round:
            await self._ask_those_due(generation, brief)
            self._heard = True

    async def _ask_those_due(self, generation: int, brief: _BriefFor) -> None:
        due = self.due(generation)
        self._rounds |= {adviser.role: _round_of(adviser, generation) for adviser in due}
        for adviser in due:
            step = f"round/{_round_of(adviser, generation)}/{adviser.role}"
            told = await brief(self._dispatcher.can_search(adviser))
            try:
                answer = await self._dispatcher.ask(adviser, replace(told, subject=step), step)
            except NoValidAnswerError:
                warn("no valid advice this round", role=adviser.role)
                continue
            await self._take(adviser.role, answer.envelope, time.time())

    async def _take(self, role: str, said: Advice | Dissection, said_at: float) -> None:
        if said.decision == "abstain":
            return
        if isinstance(said, Dissection):
            self.directions = _short(said.directions)
            await self._database.transact(lessons.replace, *self._key, _short(said.lessons), said_at)
        else:
            sources = [f"Source, unchecked: {e.ref}" for e in said.evidence if e.kind == "source"]
            self.advice[role] = "\n".join(f"- {p}" for p in _short([*said.advice, *sources[:_SHOWN_SOURCES]]))


def _round_of(adviser: _Adviser, generation: int) -> int:
    return (generation - 1) // adviser.policy.every + 1


def _short(points: Sequence[str]) -> list[str]:
    return [one_line(point, _POINT_CHARACTERS) for point in points]

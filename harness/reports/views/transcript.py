"""One call to a role, from its brief to its answer: each request, with what the model wrote and did."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from harness.ledger import calls, runs, steps
from harness.ledger.calls import CallRow
from harness.ledger.journal import read_latest_result
from harness.ledger.steps import StoredToolOutcome, TurnRecord
from harness.reports.views.messages import Prompt, Reply, ToolUse, read_prompt, read_reply

MAX_REQUESTS = 200


@dataclass(frozen=True)
class RoleCall:
    """The requests of one step, oldest first: a call to a role, with all its turns and retries."""

    requests: Sequence[CallRow]

    @property
    def first(self) -> CallRow:
        return self.requests[0]

    @property
    def links(self) -> list[str]:
        return list(dict.fromkeys(request.link for request in self.requests))

    @property
    def turns(self) -> int | None:
        """How many turns had a request. None if the role was not asked in turns."""
        return len({request.turn for request in self.requests} - {None}) or None

    @property
    def faults(self) -> list[str]:
        return [request.fault for request in self.requests if request.fault]

    @property
    def known_cost(self) -> int:
        return sum(request.cost_nanos or 0 for request in self.requests)

    @property
    def cost(self) -> int | None:
        """None if any request is in flight or unmetered."""
        return _sum_if_known(request.cost_nanos for request in self.requests)

    @property
    def input_tokens(self) -> int | None:
        return _sum_if_known(request.input_tokens for request in self._paid_for)

    @property
    def output_tokens(self) -> int | None:
        return _sum_if_known(request.output_tokens for request in self._paid_for)

    @property
    def cache_read_tokens(self) -> int | None:
        return _sum_if_known(request.cache_read_tokens for request in self._paid_for)

    @property
    def _paid_for(self) -> list[CallRow]:
        return [request for request in self.requests if request.basis != "released"]


@dataclass(frozen=True, kw_only=True)
class Incident:
    """Something that changed the course of a call."""

    kind: Literal["fallback", "restart", "out_of_money"]
    detail: str


@dataclass(kw_only=True)
class Exchange:
    """One request, and what came of it."""

    request: CallRow
    reply: Reply | None
    """None if there was none, or if it has been pruned."""
    before: list[Incident] = field(default_factory=list)
    after: list[Incident] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """A call as its reader would follow it."""

    call: RoleCall
    brief: Prompt | None
    """What its first request said. None if that has been pruned."""
    exchanges: list[Exchange]
    """The latest of them, if there are very many."""
    answer: dict[str, object] | None
    """The envelope that was accepted, if one was."""


def group_by_step(requests: Iterable[CallRow]) -> list[RoleCall]:
    """Gather one run's requests into its calls, in the order in which those began."""
    by_step: dict[str, list[CallRow]] = {}
    for request in requests:
        by_step.setdefault(request.step, []).append(request)
    return [RoleCall(group) for group in by_step.values()]


def read_transcript(db: sqlite3.Connection, run_id: str, step: str) -> Transcript:
    call = RoleCall(calls.list_steps(db, run_id, [step]))
    turns = steps.turns_of(db, run_id, step)
    by_request = {str(turn.request_id): turn for turn in turns}
    exchanges = [
        Exchange(request=request, reply=_read_reply(db, request, by_request.get(request.id)))
        for request in call.requests[-MAX_REQUESTS:]
    ]
    _add_results_from_requests(db, [each for each in exchanges if each.request.id not in by_request])

    # A fallback is recorded once its link has answered, and a turn once its requests have ended.
    for fallback in runs.fallbacks_of(db, run_id, step):
        detail = f"from {fallback.from_link} to {fallback.to_link}: {fallback.detail}"
        if exchange := _latest_by(exchanges, fallback.fell_at):
            exchange.before.append(Incident(kind="fallback", detail=detail))
    for turn in turns:
        earlier = [each for each in exchanges if (each.request.turn or 0) <= turn.number]
        exchange = _latest_by(earlier, turn.finished_at)
        if exchange and turn.outcome.restart:
            exchange.after.append(Incident(kind="restart", detail=turn.outcome.restart))
        if exchange and turn.outcome.out_of_money:
            exchange.after.append(Incident(kind="out_of_money", detail=turn.outcome.out_of_money))

    first_request = calls.read_request(db, call.first)
    result = read_latest_result(db, run_id, step)
    return Transcript(
        call=call,
        brief=None if first_request is None else read_prompt(first_request),
        exchanges=exchanges,
        answer=json.loads(result).get("envelope") if result else None,
    )


def _read_reply(db: sqlite3.Connection, request: CallRow, turn: TurnRecord | None) -> Reply | None:
    """Read a request's reply. For one of our turns, the journal has what the loop really acted on."""
    # An unmetered CLI's output is in its own format, and its answer is in the journal.
    raw = None if request.basis == "unmetered" else calls.read_reply(db, request)
    reply = None if raw is None else read_reply(raw)
    if turn and turn.outcome.reply and turn.outcome.reply.turn:
        tools = [
            _with_outcome(
                ToolUse(id=call.id, name=call.name, arguments=call.arguments), turn.tools.get(index)
            )
            for index, call in enumerate(turn.outcome.reply.turn.calls)
        ]
        return Reply(text=turn.outcome.reply.text, reasoning=reply.reasoning if reply else "", tools=tools)
    return reply


def _with_outcome(use: ToolUse, outcome: StoredToolOutcome | None) -> ToolUse:
    if outcome:
        use.result = outcome.text
        use.is_error = outcome.is_error
    return use


def _add_results_from_requests(db: sqlite3.Connection, exchanges: Sequence[Exchange]) -> None:
    """Find the results of an agent CLI's tools, which only its later requests have."""
    results: dict[str, ToolUse] = {}
    # Backwards, since one late request has nearly all of them.
    for exchange, following in reversed(list(pairwise(exchanges))):
        tools = exchange.reply.tools if exchange.reply else []
        if any(use.id not in results for use in tools):
            found = read_prompt(calls.read_request(db, following.request) or "").results
            results |= {result.id: result for result in found if result.id}
            if not all(use.id for use in tools):  # Google and Ollama may give no ids, but keep the order
                for use, result in zip(tools, found[-len(tools) :], strict=False):
                    _take_result(use, result)
        for use in tools:
            if use.id in results:
                _take_result(use, results[use.id])


def _take_result(use: ToolUse, found: ToolUse) -> None:
    use.result = found.result
    use.is_error = found.is_error


def _latest_by(exchanges: Sequence[Exchange], moment: float) -> Exchange | None:
    return next((exchange for exchange in reversed(exchanges) if exchange.request.at <= moment), None)


def _sum_if_known(amounts: Iterable[int | None]) -> int | None:
    total = 0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total

"""Typed views of the journal's steps, for reports.

A step is chosen by its `StepKind`. The model that wrote it belongs to a higher layer, so each model here
declares only the fields that reports read. A field that an older release did not store has a default.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from harness.ledger.case_reports import CaseReport
from harness.ledger.journal import StepKind


class StoredModel(BaseModel):
    """A read-only view of some stored JSON. Fields that it does not declare are ignored."""

    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)


M = TypeVar("M", bound=BaseModel)


class StoredLink(StoredModel):
    """The link that gave an answer."""

    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"


class StoredEvidence(StoredModel):
    """One item of evidence in an envelope."""

    kind: str
    ref: str
    text: str


class StoredEdit(StoredModel):
    """A proposal's replacement of text in one file."""

    path: str
    old: str
    new: str


class _StoredEdits(StoredModel):
    edits: list[StoredEdit] = []


class _StoredProposal(StoredModel):
    envelope: _StoredEdits


class StoredEnvelope(StoredModel):
    """The fields that all roles' envelopes share. They are empty for a delegated task's plain answer."""

    decision: str = ""
    why: str = ""
    evidence: list[StoredEvidence] = []
    cases: list[str] = []
    """Like `generator`, only the falsifier has these."""
    generator: str = ""


class StoredAnswer(StoredModel):
    """The result of an `ANSWER` step."""

    role: str
    link: StoredLink
    envelope: StoredEnvelope
    model: str | None = None
    """The provider's own name for the model that answered."""
    continued: bool = False
    """Whether an agent CLI went on from its earlier session."""
    measured: dict[str, str] | None = None
    """The true value of each measurement that the evidence names. Format 1 did not store these."""
    evidence_problems: dict[int, str] = {}
    """Why an item of the evidence was not found, by the item's index."""


class StoredWorker(StoredModel):
    """The cluster worker that took a measurement."""

    name: str
    sandbox: str


class StoredMeasurement(StoredModel):
    """The result of a `MEASUREMENT` step."""

    outcome: str
    seed: int
    score: float | None = None
    metrics: dict[str, str] = {}
    worker: StoredWorker | None = None


class StoredToolCall(StoredModel):
    """A model's request to use a tool."""

    id: str
    name: str
    arguments: str


class StoredAssistantTurn(StoredModel):
    """The tool calls of a reply, and the request that it answered."""

    calls: list[StoredToolCall] = []
    request_id: int | None = None


class StoredReply(StoredModel):
    """A model's reply to a request with tools."""

    text: str
    turn: StoredAssistantTurn | None = None


class StoredTurnOutcome(StoredModel):
    """The result of a `TURN` step."""

    reply: StoredReply | None = None
    restart: str | None = None
    out_of_money: str | None = None


class StoredToolOutcome(StoredModel):
    """The result of a `TOOL` step."""

    text: str
    is_error: bool = False


@dataclass(frozen=True, kw_only=True)
class TurnRecord:
    """One turn of a call, with the outcomes of its tool calls by their index."""

    number: int
    outcome: StoredTurnOutcome
    tools: dict[int, StoredToolOutcome]
    finished_at: float

    @property
    def request_id(self) -> int | None:
        reply = self.outcome.reply
        return reply.turn.request_id if reply and reply.turn else None


def turns_of(db: sqlite3.Connection, run_id: str, step: str) -> list[TurnRecord]:
    """List the turns of the call at `step`, oldest first."""
    query = """SELECT substr(name, length(:step) + 7), input_hash, kind, result, finished_at FROM steps
               WHERE run_id = :run AND name > :step || '/turn/' AND name < :step || '/turn0'
               ORDER BY finished_at"""
    turns = []
    tools: dict[tuple[str, str], dict[int, StoredToolOutcome]] = {}
    for name, input_hash, kind, result, finished_at in db.execute(query, {"run": run_id, "step": step}):
        number, _, index = name.partition("/tool/")
        own_tools = tools.setdefault((number, input_hash), {})
        if kind == StepKind.TOOL:
            own_tools[int(index)] = StoredToolOutcome.model_validate_json(result)
        elif kind == StepKind.TURN:
            outcome = StoredTurnOutcome.model_validate_json(result)
            turns.append(
                TurnRecord(number=int(number), outcome=outcome, tools=own_tools, finished_at=finished_at)
            )
    return turns


class _StoredTests(StoredModel):
    fault: str | None = None
    failed: list[str] = []


class _StoredLog(StoredModel):
    log: str = ""


def answers_in_run(db: sqlite3.Connection, run_id: str) -> Iterator[StoredAnswer]:
    """Yield every answer of a run, in no set order."""
    query = "SELECT result FROM steps WHERE run_id = ? AND kind = ?"
    for (result,) in db.execute(query, (run_id, StepKind.ANSWER)):
        yield StoredAnswer.model_validate_json(result)


def answers_by_role(db: sqlite3.Connection, run_id: str, step: str) -> dict[str, StoredAnswer]:
    """Return each role's latest answer among the steps below `step`, in the order the roles first spoke."""
    answers = _results_below(db, run_id, step, kind=StepKind.ANSWER, model=StoredAnswer)
    return {answer.role: answer for _, answer in answers}


def last_edits_below(db: sqlite3.Connection, run_id: str, step: str) -> list[StoredEdit]:
    """Return the edits of the latest answer below `step` that has any."""
    answers = _results_below(db, run_id, step, kind=StepKind.ANSWER, model=_StoredProposal)
    return next((answer.envelope.edits for _, answer in reversed(answers) if answer.envelope.edits), [])


def measurements_below(db: sqlite3.Connection, run_id: str, step: str) -> list[tuple[str, StoredMeasurement]]:
    """List the measurements below `step`, oldest first, each with the rest of its step's name."""
    return _results_below(db, run_id, step, kind=StepKind.MEASUREMENT, model=StoredMeasurement)


def case_reports_below(db: sqlite3.Connection, run_id: str, step: str) -> list[CaseReport]:
    """List what came of each set of cases below `step`. If a set was run again, its latest report counts."""
    return list(dict(_results_below(db, run_id, step, kind=StepKind.CASES, model=CaseReport)).values())


def tests_failing_at_start(db: sqlite3.Connection, run_id: str) -> list[str]:
    """Name the tests that the user's own program failed in its better try. No candidate had to pass them."""
    tries = _results_below(db, run_id, "baseline", kind=StepKind.TESTS, model=_StoredTests)
    results = [stored for name, stored in tries if name in ("tests", "tests/again")]
    failed = [each.failed for each in results if each.failed or not each.fault]  # a crash names none
    return min(failed, key=len, default=[])


def log_below(db: sqlite3.Connection, run_id: str, step: str) -> str:
    """Return what the benchmark printed when it first scored the candidate whose steps are below `step`."""
    logs = _results_below(db, run_id, step, kind=StepKind.MEASUREMENT, model=_StoredLog)
    return next((stored.log for name, stored in reversed(logs) if "evaluate" in name.split("/")), "")


def _results_below(
    db: sqlite3.Connection, run_id: str, step: str, *, kind: StepKind, model: type[M]
) -> list[tuple[str, M]]:
    # "0" is the character after "/", so the range holds the names with that prefix, and uses the index.
    query = """SELECT substr(name, length(:step) + 2), result FROM steps
               WHERE run_id = :run AND name > :step || '/' AND name < :step || '0' AND kind = :kind
               ORDER BY finished_at"""
    rows = db.execute(query, {"run": run_id, "step": step, "kind": kind})
    return [(name, model.model_validate_json(result)) for name, result in rows]

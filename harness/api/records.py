"""Reading runs and their requests from the ledger, as the records of the Python API."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal

from harness.api.arguments import checked_id
from harness.errors import ConfigError
from harness.ledger import calls, runs
from harness.ledger.accounts import Basis
from harness.ledger.calls import CallRow
from harness.ledger.reader import reading
from harness.ledger.store import Ledger
from harness.paths import ledger_folder
from harness.reports.summary import RunSummary, summarise
from harness.spend.money import as_usd


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run in the ledger: how it ended, what it spent and, for research, what it found."""

    run_id: str
    kind: runs.Kind
    task: str
    status: runs.Status
    stop_reason: str | None
    started_at: datetime
    rehearsal: bool
    """Whether stand-ins played the models. If so, its dollars are simulated."""
    budget_usd: Decimal
    spent_usd: Decimal
    unmetered_calls: int
    baseline_score: float | None
    best_score: float | None
    best_candidate: str | None
    gain: float | None
    """The best score's change, as a share of the baseline's. It is positive if better."""
    gain_interval: tuple[float, float] | None
    """The 95% confidence interval of the gain, where the score is noisy."""
    seeds: int | None
    """How many fresh seeds the best candidate has passed."""
    self_reported: bool | None
    """Whether the score came from a process that the candidate ran in."""
    overruled: tuple[str, ...] | None
    """The promotions that led to the best candidate over the falsifier's objection."""
    mean_of: tuple[str, ...] | None
    """The metrics that the score is the mean of, if it is one."""
    target: float | None
    target_gap: float | None
    """How far the best score is short of the task's target. It is 0 if the target is met."""
    candidates: int
    promoted: int


@dataclass(frozen=True, kw_only=True)
class Call:
    """One request to a model. A retry is a request of its own."""

    call_id: str
    step: str
    role: str
    link: str
    started_at: datetime
    basis: Basis | Literal["held", "unmetered"]
    cost_usd: Decimal | None
    """None if it is in flight or unmetered."""
    input_tokens: int | None
    output_tokens: int | None
    fault: str | None


def read_runs(*, ledger: str | os.PathLike[str] | None = None) -> list[Run]:
    """List the ledger's runs, oldest first. A ledger that does not exist has none."""
    with reading(Ledger.settled(ledger_folder(ledger))) as reader:
        newest_first = runs.every(reader.db)
        return [run_record(summarise(reader.db, run.id)) for run in reversed(newest_first)]


def read_calls(run_id: str, *, ledger: str | os.PathLike[str] | None = None) -> list[Call]:
    """List a run's requests, in the order in which they began."""
    with reading(Ledger.settled(ledger_folder(ledger))) as reader:
        if not checked_id(run_id, "run_id") or not runs.find(reader.db, run_id):
            raise ConfigError(f"no run {run_id!r} in {reader.folder}")
        return [_call_record(row) for row in calls.list_calls(reader.db, run_id)]


def _call_record(row: CallRow) -> Call:
    return Call(
        call_id=row.id,
        step=row.step,
        role=row.role,
        link=row.link,
        started_at=datetime.fromtimestamp(row.at, UTC),
        basis=row.basis,
        cost_usd=None if row.cost_nanos is None else as_usd(row.cost_nanos),
        input_tokens=row.input_tokens,
        output_tokens=row.output_tokens,
        fault=row.fault,
    )


def run_record(summary: RunSummary) -> Run:
    """Convert a run's summary to the public record."""
    run = summary.run
    return Run(
        run_id=run.id,
        kind=run.kind,
        task=run.task,
        status=run.status,
        stop_reason=run.stop_reason or None,
        started_at=datetime.fromtimestamp(run.started_at, UTC),
        rehearsal=summary.rehearsal,
        budget_usd=as_usd(summary.cap.limit),
        spent_usd=as_usd(summary.cap.spent),
        **summary.results,
    )

"""How a run stands now: whether it is alive, any outage, and how fast it spends."""

import time
from collections.abc import Iterator

from harness.dashboard.cells import Badge
from harness.ledger import spend_history, waits
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope
from harness.reports.page import NoteBlock
from harness.reports.phrases import describe_duration, describe_wait
from harness.reports.views.report import Report
from harness.spend.money import NANOS_PER_USD, dollars
from harness.text import as_words
from harness.times import UNITS

_SECONDS_WITHOUT_PULSE = 20
_RATE_SECONDS = 900
_MIN_RATE_SECONDS = 10
_WHOLE_CENTS = -7  # the place that nano-dollars are rounded to


def run_state(reader: LedgerReader, run: RunRow) -> Badge:
    """Say in a word or two how a run stands, whatever its row in the ledger says."""
    run = reader.with_true_status(run)
    if run.has_died:
        return Badge("killed", "bad")
    if run.status == "running":
        if _seconds_frozen(reader, run):
            return Badge("not responding", "bad")
        if reader.status_files(run.id).times_asked_to_stop():
            return Badge("stopping", "warning")
        if any(wait.outcome is None for wait in waits.in_scope(reader.db, Scope(run_id=run.id))):
            return Badge("waiting out an outage", "warning")
        return Badge("running", "live")
    if run.status == "failed_closed":
        return Badge("failed closed", "bad")
    return Badge(as_words(run.status), "warning" if run.status == "awaiting_approval" else "plain")


def alerts(report: Report) -> Iterator[NoteBlock]:
    """Warn of each run that was killed or has frozen, and of each outage."""
    if report.run and report.run.has_died:
        text = "This run was killed, or it crashed: its process is gone. What it had finished is kept."
        yield NoteBlock(text, is_warning=True)
    for run in report.runs:
        if run.status == "running" and (seconds := _seconds_frozen(report.reader, run)):
            text = (
                f"Run {run.id} has not responded for {describe_duration(seconds)}. "
                "Its process is still there, but is suspended or stuck."
            )
            yield NoteBlock(text, is_warning=True)
    for wait in report.current_waits:
        news = describe_wait(wait.role, since=wait.started_at, until=wait.gives_up_at, cause=wait.cause)
        yield NoteBlock(f"Outage: {news}", is_warning=True)


def describe_rate(report: Report) -> str:
    """Say how fast a scope has been spending lately. Empty if nothing is running, or it has just begun."""
    running = [run for run in report.runs if run.status == "running"]
    now = time.time()
    start = max(now - _RATE_SECONDS, min((run.resumed_at or run.started_at for run in running), default=now))
    if now - start < _MIN_RATE_SECONDS:
        return ""
    before, after = spend_history.spent_by(report.reader.db, report.scope, [start, now])
    per_second = (after - before) / (now - start)
    per_hour = round(per_second * UNITS["h"])
    if per_hour > NANOS_PER_USD:
        per_hour = round(per_hour, _WHOLE_CENTS)
    text = f"{dollars(per_hour)} an hour over the last {describe_duration(now - start)}"
    if report.run and per_second:
        text += f", so the cap lasts about {describe_duration(report.run_cap.left / per_second)} more"
    return text


def _seconds_frozen(reader: LedgerReader, run: RunRow) -> float:
    """Return how long a live run has shown no sign of life. 0 if it has lately, or if it never has."""
    pulse = reader.status_files(run.id).last_pulse()
    if pulse is None:
        return 0
    seconds = time.time() - max(pulse, run.resumed_at or 0)
    return seconds if seconds > _SECONDS_WITHOUT_PULSE else 0

"""A schedule's state, as `harness schedule status` prints it in text and in JSON."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from harness.ledger import accounts, runs, schedules
from harness.ledger.accounts import Cap
from harness.ledger.approvals import Approval
from harness.ledger.schedules import Schedule, Tick
from harness.ledger.store import Ledger
from harness.reports.documents.run import approval_json
from harness.reports.documents.values import JsonObject, iso_time
from harness.reports.phrases import REHEARSAL, describe_approval, describe_moment, noting_unmetered
from harness.reports.summary import RunSummary, summarise
from harness.schedule.install import timer_job
from harness.schedule.settings import ScheduleSettings
from harness.schedule.timers import TIMERS
from harness.schedule.timers.base import TimerJob
from harness.spend.money import decimal_string, dollars
from harness.text import as_words, format_score, one_line
from harness.times import UNITS

_INTERVALS_UNTIL_OVERDUE = 2
_LABEL_WIDTH = 11
_MAX_VALUE_LENGTH = 1000


@dataclass(frozen=True, kw_only=True)
class ScheduleStatus:
    """All that the ledger and its locks say about one schedule."""

    schedule: Schedule
    settings: ScheduleSettings
    timer_job: TimerJob
    cap: Cap
    unmetered_calls: int
    tick_count: int
    last_tick: Tick | None
    last_run: RunSummary | None
    best_score: float | None
    is_running: bool
    """Whether a tick, or `harness schedule run`, is at work now."""

    @property
    def last_outcome(self) -> str:
        if self.last_tick and self.last_tick.outcome:
            return self.last_tick.outcome
        return "running" if self.is_running else "killed"

    @property
    def next_tick_at(self) -> float | None:
        """When the next tick is due. None if the schedule has halted, or if nothing would fire one."""
        timer = self.schedule.timer
        if self.schedule.halted or not (timer or self.is_running):
            return None
        interval = self.settings.every_seconds
        last_firing = self.last_tick.started_at if self.last_tick else time.time() - interval
        if timer:
            return TIMERS[timer].next_firing(self.timer_job, last_firing)
        return last_firing + interval

    @property
    def is_overdue(self) -> bool:
        """Whether an installed timer seems to have stopped firing."""
        if not self.schedule.timer or self.is_running or self.schedule.halted:
            return False
        since = max(self.last_tick.started_at if self.last_tick else 0, self.schedule.set_at)
        return time.time() > since + _INTERVALS_UNTIL_OVERDUE * self.settings.every_seconds

    @property
    def pending_approvals(self) -> Sequence[Approval]:
        return self.last_run.pending_approvals if self.last_run else ()

    def as_json(self) -> JsonObject:
        """One schedule in `harness schedule status --json`. The keys are a public interface."""
        last_tick = None
        if self.last_tick:
            last_tick = {
                "at": iso_time(self.last_tick.started_at),
                "outcome": self.last_outcome,
                "detail": self.last_tick.detail,
            }
        return {
            "task": self.schedule.task,
            "timer": self.schedule.timer,
            "every_seconds": self.settings.every_seconds,
            "rehearsal": self.settings.rehearse,
            "budget_usd": decimal_string(self.cap.limit),
            "spent_usd": decimal_string(self.cap.spent),
            "held_usd": decimal_string(self.cap.held),
            "left_usd": decimal_string(self.cap.free),
            "unmetered_calls": self.unmetered_calls,
            "ticks": self.tick_count,
            "last_tick": last_tick,
            "next_tick": iso_time(self.next_tick_at),
            "overdue": self.is_overdue,
            "halted": self.schedule.halted,
            "run_id": self.last_run.run.id if self.last_run else None,
            "best_score": self.best_score,
            "approvals": [approval_json(approval) for approval in self.pending_approvals],
        }

    def as_text(self) -> str:
        timer = self.schedule.timer
        rows = [
            ("Task", self.schedule.task),
            (
                "Every",
                f"{_describe_interval(self.settings.every_seconds)}, by {timer or 'no installed timer'}",
            ),
            ("Money", self._describe_money()),
            ("Best", "not measured" if self.best_score is None else format_score(self.best_score)),
            ("Last tick", self._describe_last_tick()),
            ("Next tick", self._describe_next_tick()),
        ]
        rows += [("Waiting", describe_approval(approval)) for approval in self.pending_approvals]
        if timer:
            rows.append(("Log", str(self.timer_job.log_file)))
        lines = [f"{label:<{_LABEL_WIDTH}}{one_line(value, _MAX_VALUE_LENGTH)}" for label, value in rows]
        if self.settings.rehearse:
            lines.insert(0, REHEARSAL)
        return "\n".join(lines)

    def _describe_money(self) -> str:
        text = f"{dollars(self.cap.spent)} spent"
        if self.cap.held:
            text += f", {dollars(self.cap.held)} held"
        text += f", {dollars(self.cap.free)} left of {dollars(self.cap.limit)}"
        text = noting_unmetered(text, self.unmetered_calls)
        if self.settings.tick_budget is not None:
            text += f"; at most {dollars(self.settings.tick_budget)} a tick"
        return text

    def _describe_last_tick(self) -> str:
        if not self.last_tick:
            return "none yet"
        outcome = as_words(self.last_outcome)
        text = f"number {self.tick_count}, at {describe_moment(self.last_tick.started_at)}, {outcome}"
        if self.last_tick.detail:
            text += f": {self.last_tick.detail}"
        return text

    def _describe_next_tick(self) -> str:
        if self.schedule.halted:
            return f"none, as it has stopped spending: {self.schedule.halt_reason}"
        if self.is_overdue:
            return f"overdue: check that {self.schedule.timer} is running, and read the log"
        if due := self.next_tick_at:
            return describe_moment(due)
        return "unknown: no timer was installed, and harness schedule run is not running"


def read_status(ledger: Ledger, schedule: Schedule) -> ScheduleStatus:
    database = ledger.database
    last_run = database.call(runs.latest_of_schedule, schedule.id)
    return ScheduleStatus(
        schedule=schedule,
        settings=ScheduleSettings.of(schedule),
        timer_job=timer_job(ledger, schedule),
        cap=database.call(accounts.read_cap, schedules.cap_id(schedule.id)),
        unmetered_calls=database.call(schedules.count_unmetered, schedule.id),
        tick_count=database.call(schedules.count_ticks, schedule.id),
        last_tick=database.call(schedules.last_tick, schedule.id),
        last_run=database.call(summarise, last_run.id) if last_run else None,
        best_score=database.call(schedules.best_score, schedule.id),
        is_running=ledger.is_held(schedules.lock_name(schedule.task)),
    )


def _describe_interval(seconds: float) -> str:
    """Write an interval in the largest unit that divides it, such as "30m"."""
    unit = next((unit for unit, size in UNITS.items() if seconds % size == 0), "s")
    return f"{seconds / UNITS[unit]:.10g}{unit}"

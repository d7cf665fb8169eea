"""How a schedule stands."""

import time
from dataclasses import dataclass
from typing import Any

from harness.ledger import accounts, runs, schedules
from harness.ledger.accounts import Cap
from harness.ledger.schedules import Schedule, Tick
from harness.ledger.store import Ledger
from harness.reports.documents import approval_json, iso_time
from harness.reports.phrases import REHEARSAL, describe_moment, describe_request
from harness.reports.summary import RunSummary, summarise
from harness.schedule.settings import ScheduleSettings, describe_interval
from harness.schedule.setup import timing_of
from harness.schedule.timers import TIMERS, Timing
from harness.spend.money import decimal_string, dollars
from harness.text import format_score, one_line


@dataclass(frozen=True)
class Status:
    schedule: Schedule
    settings: ScheduleSettings
    timing: Timing
    cap: Cap
    ticks: int
    last: Tick | None
    run: RunSummary | None
    best: float | None
    driven: bool
    """Whether a tick, or `schedule run`, is at work now."""

    @property
    def last_outcome(self) -> str:
        return (self.last and self.last.outcome) or ("running" if self.driven else "killed")

    @property
    def next_tick(self) -> float | None:
        schedule = self.schedule
        now = time.time()
        if schedule.halted or not (schedule.timer or self.driven):
            return None
        last = self.last.started_at if self.last else now - self.timing.every_seconds
        return (
            TIMERS[schedule.timer].next_firing(self.timing, last)
            if schedule.timer
            else last + self.timing.every_seconds
        )

    @property
    def overdue(self) -> bool:
        since = max(self.last.started_at if self.last else 0, self.schedule.set_at)
        late = time.time() > since + 2 * self.timing.every_seconds
        return late and bool(self.schedule.timer) and not (self.driven or self.schedule.halted)

    def as_json(self) -> dict[str, Any]:
        cap = self.cap
        last = self.last
        money = {"budget": cap.limit, "spent": cap.spent, "held": cap.held, "left": cap.free}
        return {
            "task": self.schedule.task,
            "timer": self.schedule.timer,
            "every_seconds": self.timing.every_seconds,
            "rehearsal": self.settings.rehearse,
            **{f"{name}_usd": decimal_string(amount) for name, amount in money.items()},
            "ticks": self.ticks,
            "last_tick": last
            and {"at": iso_time(last.started_at), "outcome": self.last_outcome, "detail": last.detail},
            "next_tick": iso_time(self.next_tick),
            "overdue": self.overdue,
            "halted": self.schedule.halted,
            "run_id": self.run and self.run.run.id,
            "best_score": self.best,
            "approvals": [approval_json(request) for request in (self.run.requests if self.run else ())],
        }

    def as_text(self) -> str:
        cap = self.cap
        settings = self.settings
        last = self.last
        timer = self.schedule.timer
        each = "" if settings.tick_budget is None else f"; at most {dollars(settings.tick_budget)} a tick"
        held = f", {dollars(cap.held)} held" if cap.held else ""
        left = f"{dollars(cap.free)} left of {dollars(cap.limit)}"
        rows = [
            ("Task", self.schedule.task),
            ("Every", f"{describe_interval(settings.every_seconds)}, by {timer or 'no installed timer'}"),
            ("Money", f"{dollars(cap.spent)} spent{held}, {left}{each}"),
            ("Best", "not measured" if self.best is None else format_score(self.best)),
            ("Last tick", self._describe_last(last) if last else "none yet"),
            ("Next tick", self._describe_next()),
            *(("Waiting", describe_request(request)) for request in (self.run.requests if self.run else ())),
            *([("Log", str(self.timing.log))] if timer else []),
        ]
        lines = [f"{name:<11}{one_line(text, 1000)}" for name, text in rows]
        return "\n".join([REHEARSAL] * settings.rehearse + lines)

    def _describe_last(self, last: Tick) -> str:
        outcome = self.last_outcome.replace("_", " ")
        text = f"number {self.ticks}, at {describe_moment(last.started_at)}, {outcome}"
        return text + (f": {last.detail}" if last.detail else "")

    def _describe_next(self) -> str:
        if self.schedule.halted:
            return f"none, as it has stopped spending: {self.schedule.halt_reason}"
        if self.overdue:
            return f"overdue: check that {self.schedule.timer} is running, and read the log"
        return (
            describe_moment(self.next_tick)
            if self.next_tick
            else "unknown: no timer was installed, and harness schedule run is not running"
        )


def status_of(ledger: Ledger, schedule: Schedule) -> Status:
    call = ledger.database.call
    run = call(runs.latest_of_schedule, schedule.id)
    return Status(
        schedule,
        ScheduleSettings.of(schedule),
        timing_of(schedule, ledger),
        call(accounts.read_cap, schedules.cap_id(schedule.id)),
        call(schedules.count_ticks, schedule.id),
        call(schedules.last_tick, schedule.id),
        call(summarise, run.id) if run else None,
        call(schedules.best_score, schedule.id),
        ledger.is_held(schedules.lock_name(schedule.task)),
    )

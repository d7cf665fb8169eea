"""One tick: carry on the schedule's unfinished run or start its next, and decide whether to halt."""

import asyncio
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import (
    BudgetExhaustedError,
    ConfigError,
    CostlyStepError,
    HarnessError,
    OverbilledError,
    TaskBusyError,
)
from harness.ledger import accounts, runs, schedules
from harness.ledger.schedules import Halt, Schedule, Tick
from harness.ledger.store import Ledger
from harness.reports.phrases import describe_gain, describe_moment
from harness.research.config import configure_resume, configure_run, execute_run
from harness.research.run import RunConfig
from harness.runtime.notices import Event, Notices
from harness.runtime.workflow import Outcome
from harness.schedule.settings import ScheduleSettings
from harness.spend.money import dollars
from harness.stop import as_harness_error
from harness.text import counted, one_line

EXIT_CODES: dict[Halt, int] = {"budget_spent": 3, "no_gain": 0, "failing": 4}
_STANDING_CAP = "standing_cap_reached"
_TICK_CAP = "tick_cap_reached"
_BAD_INPUT = "bad_configuration"
_EVENTS: dict[str | None, Event] = {
    _STANDING_CAP: "budget_reached",
    _BAD_INPUT: "failed_closed",
    "failed_closed": "failed_closed",
}


def run_tick(ledger: Ledger, schedule: Schedule) -> int:
    """Gives its exit code. The caller holds the schedule. One that has halted adds nothing to a log."""
    if schedule.halted:
        if sys.stderr.isatty():
            _say(f"the schedule has stopped spending: {schedule.halt_reason}")
        return EXIT_CODES[schedule.halted]
    before = dict(os.environ)
    try:
        return asyncio.run(_tick(ledger, schedule))
    finally:
        os.environ.clear()  # a key taken out of the env file must be gone for the next tick
        os.environ.update(before)


async def _tick(ledger: Ledger, schedule: Schedule) -> int:
    call = ledger.database.call
    settings = ScheduleSettings.of(schedule)
    previous = call(schedules.last_tick, schedule.id)
    before = call(schedules.work_done, schedule.id)
    tick = call(schedules.begin_tick, schedule.id)
    outcome = None
    try:
        _take_on_surroundings(settings)
        outcome = await execute_run(_plan(ledger, schedule, settings), ledger.folder)
        stop = outcome.stop
    except Exception as error:
        stop = as_harness_error(error)
    spent, finished = (
        now - then for now, then in zip(call(schedules.work_done, schedule.id), before, strict=True)
    )
    detail = outcome.summary.run.stop_reason if outcome else str(stop)
    tick = replace(tick, detail=detail, finished=finished, spent_nanos=spent)
    tick = replace(tick, outcome=_name(tick, outcome, stop))
    call(schedules.end_tick, tick)
    _say(f"{describe_moment(tick.started_at)} {_describe(ledger, tick, outcome)}")
    notice: tuple[Event, str] | None = None
    if halt := _reason_to_halt(ledger, schedule, tick, outcome):
        call(schedules.halt, schedule.id, *halt)
        _say(message := f"the schedule has stopped spending: {halt[1]}")
        notice = ("budget_reached" if halt[0] == "budget_spent" else "schedule_halted", message)
    elif tick.outcome in _EVENTS and tick.outcome != (previous and previous.outcome):
        notice = (_EVENTS[tick.outcome], f"{detail}; later ticks will try again")
    if notice:
        notices = Notices(os.environ, Path(schedule.task), settings.rehearse)
        notices.send(notice[0], outcome.summary.run.id if outcome else None, notice[1])
        await notices.flush()
    return stop.exit_code if stop else 0


def _take_on_surroundings(settings: ScheduleSettings) -> None:
    os.environ.update(settings.variables())
    try:
        os.chdir(settings.folder)
    except OSError as error:
        raise ConfigError(f"{settings.folder}: {error.strerror}; set the schedule again") from error


def _plan(ledger: Ledger, schedule: Schedule, settings: ScheduleSettings) -> RunConfig:
    ledger.close_dead_runs()
    call = ledger.database.call
    wishes = settings.wishes(Path(schedule.task))
    if not (last := call(runs.latest_of_schedule, schedule.id)) or last.status == "completed":
        return replace(configure_run(wishes, ledger.folder, os.environ), schedule_id=schedule.id)
    spent = call(accounts.read_cap, accounts.run_cap_id(last.id)).spent
    budget = max(settings.total, spent) if settings.tick_budget is None else spent + settings.tick_budget
    plan = configure_resume(last, ledger, budget, settings.routes, settings.cluster or "none", os.environ)
    limits = replace(settings.bounds, width=plan.limits.width)  # each lane has work to carry on
    return replace(plan, limits=limits, sandboxed=settings.sandboxed)


def _name(tick: Tick, outcome: Outcome[str] | None, stop: HarnessError | None) -> str:
    if isinstance(stop, ConfigError | TaskBusyError):
        return _BAD_INPUT if isinstance(stop, ConfigError) else "busy"
    if isinstance(stop, BudgetExhaustedError):
        by_cap = {"schedule": "budget_exhausted", "standing": _STANDING_CAP}
        by_cap |= {"run": _TICK_CAP} if tick.finished or tick.spent_nanos else {}
        return by_cap.get(stop.cap_kind, _BAD_INPUT)  # a cap so small that nothing fits
    return outcome.summary.run.status if outcome else "failed_closed"


def _reason_to_halt(
    ledger: Ledger, schedule: Schedule, tick: Tick, outcome: Outcome[str] | None
) -> tuple[Halt, str] | None:
    if outcome is None:
        return None
    call = ledger.database.call
    most = ScheduleSettings.of(schedule).give_up_after
    if isinstance(outcome.stop, OverbilledError | CostlyStepError):
        return "failing", str(tick.detail)
    if tick.outcome == "budget_exhausted":
        return "budget_spent", str(tick.detail)
    if (wasted := call(schedules.ticks_wasted, schedule)) >= most:
        return "failing", f"{counted(wasted, 'tick')} spent money and finished no candidate: {tick.detail}"
    if (barren := call(schedules.ticks_without_gain, schedule)) >= most and not outcome.summary.requests:
        return "no_gain", f"no gain in {counted(barren, 'tick')}"
    return None


def _describe(ledger: Ledger, tick: Tick, outcome: Outcome[str] | None) -> str:
    cap = ledger.database.call(accounts.read_cap, schedules.cap_id(tick.schedule_id))
    run = f" run {outcome.summary.run.id}, {describe_gain(*outcome.summary.scores)};" if outcome else ""
    money = f"{dollars(cap.left)} left of {dollars(cap.limit)}"
    return f"tick:{run} {money}; {str(tick.outcome).replace('_', ' ')}: {tick.detail}".removesuffix(
        f": {tick.outcome}"
    )


def _say(line: str) -> None:
    with suppress(OSError):
        print(one_line(line, 2000), file=sys.stderr, flush=True)

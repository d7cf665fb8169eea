"""One tick: carry on the schedule's unfinished run or start its next, and decide whether to halt."""

import asyncio
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import BudgetExhaustedError, ConfigError, HarnessError, OverbilledError, TaskBusyError
from harness.ledger import accounts, runs, schedules
from harness.ledger.schedules import Halt, Schedule, Tick
from harness.ledger.store import Ledger
from harness.notices import Event, Notices
from harness.planning import carry_out, plan_resume, plan_run
from harness.reports.phrases import describe_gain, describe_moment
from harness.research.run import Plan
from harness.schedule.settings import Settings
from harness.session import Outcome
from harness.spend.money import dollars
from harness.text import counted, one_line

EXIT_CODES: dict[Halt, int] = {"budget_spent": 3, "no_gain": 0, "overbilled": 4}
_STANDING_CAP, _TICK_CAP, _BAD_INPUT = "standing_cap_reached", "tick_cap_reached", "bad_configuration"
_EVENTS: dict[str | None, Event] = {
    _STANDING_CAP: "budget_reached",
    _BAD_INPUT: "failed_closed",
    "failed_closed": "failed_closed",
}


def run_tick(ledger: Ledger, schedule: Schedule) -> int:
    """Gives its exit code. The caller holds the schedule. One that has halted stays silent."""
    return EXIT_CODES[schedule.halted] if schedule.halted else asyncio.run(_tick(ledger, schedule))


async def _tick(ledger: Ledger, schedule: Schedule) -> int:
    call, settings = ledger.database.call, Settings.model_validate_json(schedule.settings)
    previous, before = call(schedules.last_tick, schedule.id), call(schedules.work_done, schedule.id)
    tick, outcome = call(schedules.begin_tick, schedule.id), None
    try:
        _take_on_surroundings(settings)
        outcome = await carry_out(_plan(ledger, schedule, settings, previous), ledger.folder)
        stop = outcome.stop
    except HarnessError as error:
        stop = error
    worked = call(schedules.work_done, schedule.id) != before
    detail = outcome.summary.run.stop_reason if outcome else str(stop)
    tick = replace(tick, outcome=_name(outcome, stop), detail=detail, worked=worked)
    call(schedules.end_tick, tick)
    _say(f"{describe_moment(tick.started_at)} {_describe(ledger, tick, outcome)}")
    notice: tuple[Event, str] | None = None
    if halt := _reason_to_halt(ledger, schedule, settings, outcome):
        call(schedules.halt, schedule.id, *halt)
        _say(message := f"the schedule has stopped spending: {halt[1]}")
        notice = ("budget_reached" if halt[0] == "budget_spent" else "schedule_halted", message)
    elif tick.outcome in _EVENTS and tick.outcome != (previous and previous.outcome):
        notice = (_EVENTS[tick.outcome], f"{detail}; later ticks will try again")
    if notice:
        with suppress(ConfigError):  # the tick has said so already
            notices = Notices(os.environ, Path(schedule.task), settings.rehearse)
            notices.send(notice[0], outcome.summary.run.id if outcome else None, notice[1])
            await notices.flush()
    return stop.exit_code if stop else 0


def _take_on_surroundings(settings: Settings) -> None:
    os.environ.update(settings.variables())
    try:
        os.chdir(settings.folder)
    except OSError as error:
        raise ConfigError(f"{settings.folder}: {error.strerror}; set the schedule again") from error


def _plan(ledger: Ledger, schedule: Schedule, settings: Settings, previous: Tick | None) -> Plan:
    ledger.close_dead_runs()
    last = ledger.database.call(runs.latest_of_schedule, schedule.id)
    paused = previous is not None and previous.outcome == _STANDING_CAP
    if last and last.status != "completed" and (paused or last.status != "budget_exhausted"):
        return plan_resume(last, ledger, None, settings.routes, os.environ)
    plan = plan_run(settings.wishes(Path(schedule.task)), ledger.folder, os.environ)
    return replace(plan, schedule_id=schedule.id)


def _name(outcome: Outcome | None, stop: HarnessError | None) -> str:
    if isinstance(stop, ConfigError | TaskBusyError):
        return _BAD_INPUT if isinstance(stop, ConfigError) else "busy"
    if outcome and isinstance(stop, BudgetExhaustedError):
        if stop.cap_id == outcome.summary.cap.id:
            return _TICK_CAP
        if ":standing:" in (stop.cap_id or ""):
            return _STANDING_CAP
    return outcome.summary.run.status if outcome else "failed_closed"


def _reason_to_halt(
    ledger: Ledger, schedule: Schedule, settings: Settings, outcome: Outcome | None
) -> tuple[Halt, str] | None:
    if outcome is None:
        return None
    name, stop = _name(outcome, outcome.stop), outcome.stop
    if isinstance(stop, OverbilledError):
        return "overbilled", str(stop)
    if name == "budget_exhausted" or (name == _TICK_CAP and not outcome.summary.fates):
        return "budget_spent", str(stop)
    barren = ledger.database.call(schedules.ticks_without_gain, schedule)
    if barren >= settings.give_up_after and not outcome.summary.requests:
        return "no_gain", f"no gain in {counted(barren, 'tick')}"
    return None


def _describe(ledger: Ledger, tick: Tick, outcome: Outcome | None) -> str:
    cap = ledger.database.call(accounts.read_cap, schedules.cap_id(tick.schedule_id))
    run = f" run {outcome.summary.run.id}, {describe_gain(*outcome.summary.scores)};" if outcome else ""
    money = f"{dollars(cap.left)} left of {dollars(cap.limit)}"
    return f"tick:{run} {money}; {str(tick.outcome).replace('_', ' ')}: {tick.detail}"


def _say(line: str) -> None:
    with suppress(OSError):
        print(one_line(line, 2000), file=sys.stderr, flush=True)

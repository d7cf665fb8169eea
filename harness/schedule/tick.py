"""One tick: resume the schedule's unfinished run or start a new one, record how it ended, and report that."""

import asyncio
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BudgetExhaustedError, ConfigError, FailClosedError, HarnessError
from harness.ledger import accounts, runs, schedules
from harness.ledger.schedules import Halt, Schedule, Tick
from harness.ledger.store import Ledger
from harness.reports.phrases import describe_gain, describe_moment, noting_unmetered
from harness.research.config import configure_resume, configure_run, execute_run
from harness.research.run import RunConfig
from harness.runtime.notices import Event, Notices
from harness.runtime.workflow import Outcome
from harness.schedule import outcomes
from harness.schedule.install import choose_schedule
from harness.schedule.settings import ScheduleSettings
from harness.spend.money import dollars
from harness.stop import as_harness_error
from harness.text import as_words, one_line

HALT_EXIT_CODES: dict[Halt, int] = {
    "budget_spent": BudgetExhaustedError.exit_code,
    "no_gain": 0,
    "target_met": 0,
    "failing": FailClosedError.exit_code,
}
# The outcomes that send a notice without halting the schedule, and the event that each sends.
_NOTICE_EVENTS: dict[str | None, Event] = {
    outcomes.STANDING_CAP_REACHED: "budget_reached",
    outcomes.BAD_CONFIGURATION: "failed_closed",
    outcomes.FAILED_CLOSED: "failed_closed",
}
_MAX_LOG_LINE_LENGTH = 2000


@dataclass(frozen=True, kw_only=True)
class _FinishedTick:
    record: Tick
    run: Outcome[str] | None
    """None if no run could start."""
    stop: HarnessError | None


def lock_and_run_tick(ledger: Ledger, task: Path | None) -> int:
    """Run one tick for `harness schedule tick`, and return its exit code."""
    current_task = Path(choose_schedule(ledger, task).task)
    with ledger.holding(schedules.lock_name(current_task)):
        # Read it again, since it may have changed before we had the lock.
        return run_tick(ledger, choose_schedule(ledger, current_task))


def run_tick(ledger: Ledger, schedule: Schedule) -> int:
    """Run one tick, and return its exit code. The caller must hold the schedule's lock."""
    if schedule.halted:
        if sys.stderr.isatty():  # a timer goes on firing, and must not fill its log
            log_line(halt_message(schedule.halt_reason))
        return HALT_EXIT_CODES[schedule.halted]
    original_environment = dict(os.environ)
    try:
        return asyncio.run(_run_and_report(ledger, schedule))
    finally:
        os.environ.clear()  # a key taken out of the env file must be gone for the next tick
        os.environ.update(original_environment)


def halt_message(reason: str | None) -> str:
    return f"the schedule has stopped spending: {reason}"


def log_line(line: str) -> None:
    """Print one line on stderr, which under a timer is the schedule's log. A full disk does not raise."""
    with suppress(OSError):
        print(one_line(line, _MAX_LOG_LINE_LENGTH), file=sys.stderr, flush=True)


async def _run_and_report(ledger: Ledger, schedule: Schedule) -> int:
    settings = ScheduleSettings.of(schedule)
    previous = ledger.database.call(schedules.last_tick, schedule.id)
    finished = await _run_and_record(ledger, schedule, settings)
    tick = finished.record
    run = finished.run
    log_line(_describe(ledger, tick, run))

    async def notify(event: Event, message: str) -> None:
        notices = Notices(os.environ, Path(schedule.task), settings.rehearse)
        notices.send(event, run.summary.run.id if run else None, message)
        await notices.flush()

    halt = outcomes.decide_halt(ledger, schedule, tick, run) if run else None
    is_repeat = previous is not None and previous.outcome == tick.outcome
    if halt:
        ledger.database.call(schedules.halt, schedule.id, halt.kind, halt.reason)
        message = halt_message(halt.reason)
        log_line(message)
        await notify("budget_reached" if halt.kind == "budget_spent" else "schedule_halted", message)
    elif tick.outcome in _NOTICE_EVENTS and not is_repeat:
        await notify(_NOTICE_EVENTS[tick.outcome], f"{tick.detail}; later ticks will try again")
    return finished.stop.exit_code if finished.stop else 0


async def _run_and_record(ledger: Ledger, schedule: Schedule, settings: ScheduleSettings) -> _FinishedTick:
    """Do the tick's research, and record in the ledger what it spent and how it ended."""
    database = ledger.database
    spent_before, candidates_before = database.call(schedules.work_done, schedule.id)
    tick = database.call(schedules.begin_tick, schedule.id)
    run = None
    try:
        _restore_environment(settings)
        run = await execute_run(_configure(ledger, schedule, settings), ledger.folder)
        stop = run.stop
    except Exception as error:
        stop = as_harness_error(error)
    spent_after, candidates_after = database.call(schedules.work_done, schedule.id)
    spent = spent_after - spent_before
    candidates = candidates_after - candidates_before
    tick = replace(
        tick,
        outcome=outcomes.name_outcome(run, stop, did_work=bool(spent or candidates)),
        detail=run.summary.run.stop_reason if run else str(stop),
        finished=candidates,
        spent_nanos=spent,
    )
    database.call(schedules.end_tick, tick)
    return _FinishedTick(record=tick, run=run, stop=stop)


def _restore_environment(settings: ScheduleSettings) -> None:
    """Take on the schedule's variables, and move to the folder in which it was set up."""
    os.environ.update(settings.variables_over(dict(os.environ)))
    try:
        os.chdir(settings.folder)
    except OSError as error:
        raise ConfigError(f"{settings.folder}: {error.strerror}; set the schedule again") from error


def _configure(ledger: Ledger, schedule: Schedule, settings: ScheduleSettings) -> RunConfig:
    """Configure a resume of the schedule's last run if that is unfinished, and otherwise a new run."""
    ledger.close_dead_runs()
    last_run = ledger.database.call(runs.latest_of_schedule, schedule.id)
    if last_run is None or last_run.status == "completed":
        config = configure_run(settings.run_options(Path(schedule.task)), ledger.folder, os.environ)
        return replace(config, schedule_id=schedule.id, tick_share=settings.tick_share)

    spent = ledger.database.call(accounts.read_cap, accounts.run_cap_id(last_run.id)).spent
    budget = max(settings.total, spent) if settings.tick_budget is None else spent + settings.tick_budget
    config = configure_resume(
        last_run, ledger, budget, settings.routes, settings.cluster or "none", os.environ
    )
    limits = replace(settings.bounds, width=config.limits.width)  # each lane has work to carry on
    return replace(
        config,
        limits=limits,
        wait_minutes=settings.tick_wait_minutes,
        sandboxed=settings.sandboxed,
        tick_share=settings.tick_share,
    )


def _describe(ledger: Ledger, tick: Tick, run: Outcome[str] | None) -> str:
    """The tick's line in the log."""
    parts = []
    if run:
        baseline_score, best_score = run.summary.scores
        parts.append(f"run {run.summary.run.id}, {describe_gain(baseline_score, best_score)}")
    cap = ledger.database.call(accounts.read_cap, schedules.cap_id(tick.schedule_id))
    unmetered_calls = ledger.database.call(schedules.count_unmetered, tick.schedule_id)
    parts.append(noting_unmetered(f"{dollars(cap.left)} left of {dollars(cap.limit)}", unmetered_calls))
    ending = f"{as_words(str(tick.outcome))}: {tick.detail}"
    parts.append(ending.removesuffix(f": {tick.outcome}"))  # the detail may only repeat the outcome
    return f"{describe_moment(tick.started_at)} tick: {'; '.join(parts)}"

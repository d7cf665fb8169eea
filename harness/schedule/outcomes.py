"""Naming how a tick ended, and deciding whether that halts its schedule."""

from dataclasses import dataclass

from harness.errors import (
    BudgetExhaustedError,
    ConfigError,
    CostlyStepError,
    HarnessError,
    OverbilledError,
    TaskBusyError,
)
from harness.ledger import schedules
from harness.ledger.schedules import Halt, Schedule, Tick
from harness.ledger.store import Ledger
from harness.runtime.workflow import Outcome
from harness.schedule.settings import ScheduleSettings
from harness.text import counted

# A tick's outcome is one of these, or the status of its run. The ledger stores the values.
BUDGET_EXHAUSTED = "budget_exhausted"
STANDING_CAP_REACHED = "standing_cap_reached"
TICK_CAP_REACHED = "tick_cap_reached"
BAD_CONFIGURATION = "bad_configuration"
BUSY = "busy"
FAILED_CLOSED = "failed_closed"


@dataclass(frozen=True)
class HaltDecision:
    """Why a schedule is to stop spending."""

    kind: Halt
    reason: str


def name_outcome(run: Outcome[str] | None, stop: HarnessError | None, *, did_work: bool) -> str:
    """Name how a tick ended. `run` is None if no run could start.

    `did_work` is whether the tick spent anything, or finished a candidate.
    """
    if isinstance(stop, ConfigError):
        return BAD_CONFIGURATION
    if isinstance(stop, TaskBusyError):
        return BUSY
    if isinstance(stop, BudgetExhaustedError):
        if stop.cap_kind == "schedule":
            return BUDGET_EXHAUSTED
        if stop.cap_kind == "standing":
            return STANDING_CAP_REACHED
        if stop.cap_kind == "run" and did_work:
            return TICK_CAP_REACHED
        return BAD_CONFIGURATION  # a cap so small that nothing fits
    return run.summary.run.status if run else FAILED_CLOSED


def decide_halt(ledger: Ledger, schedule: Schedule, tick: Tick, run: Outcome[str]) -> HaltDecision | None:
    """Decide, once `tick` is recorded, whether the schedule halts. None lets it go on."""
    if isinstance(run.stop, OverbilledError | CostlyStepError):
        return HaltDecision("failing", str(tick.detail))
    if tick.outcome == BUDGET_EXHAUSTED:
        return HaltDecision("budget_spent", str(tick.detail))
    if tick.outcome == "completed" and run.summary.results["target_gap"] == 0:
        return HaltDecision("target_met", str(tick.detail))

    give_up_after = ScheduleSettings.of(schedule).give_up_after
    wasted = ledger.database.call(schedules.ticks_wasted, schedule)
    if wasted >= give_up_after:
        reason = f"{counted(wasted, 'tick')} spent money and finished no candidate: {tick.detail}"
        return HaltDecision("failing", reason)
    without_gain = ledger.database.call(schedules.ticks_without_gain, schedule)
    awaits_approval = bool(run.summary.pending_approvals)
    if without_gain >= give_up_after and not awaits_approval:
        return HaltDecision("no_gain", f"no gain in {counted(without_gain, 'tick')}")
    return None

"""A schedule's ticks: what they spend, and when they halt. tests/crashes has the long campaign."""

from decimal import Decimal

import pytest

from tests.schedule.helpers import run_schedule
from tests.support.provider import ABSTAIN, ENGINEER, Raw, Says
from tests.support.terminal import one_better

pytestmark = pytest.mark.slow

FULL_LENGTH_REPLY = Says(ABSTAIN, output_tokens=1000)


def notified_events(provider):
    return [notice["event"] for notice in provider.others]


def test_the_budget_is_a_total_that_a_restart_does_not_refill_and_its_end_is_notified_once(
    terminal, provider
):
    provider.script(ENGINEER, FULL_LENGTH_REPLY)
    assert run_schedule(terminal, budget="0.08").code == 3
    restart = run_schedule(terminal, budget="0.08")
    assert restart.code == 3
    tick = terminal.harness("schedule", "tick")
    assert tick.code == 3
    assert tick.err == ""
    assert notified_events(provider) == ["budget_reached"]
    status = terminal.schedule_status
    assert status["halted"] == "budget_spent"
    assert status["next_tick"] is None
    assert Decimal(status["spent_usd"]) == provider.bill
    assert 0 < provider.bill <= Decimal("0.08")
    assert run_schedule(terminal, "--ticks", 1, budget=1).code == 0


def test_ticks_go_on_from_the_best_outlast_an_outage_and_give_up_with_no_gain(terminal, provider):
    provider.script(ENGINEER, one_better, Raw(401), Raw(401), one_better, ABSTAIN)
    assert run_schedule(terminal, "--give-up-after", 2).code == 0
    status = terminal.schedule_status
    assert status["ticks"] == 6
    assert status["best_score"] == 98
    assert status["halted"] == "no_gain"
    assert notified_events(provider) == ["new_best", "failed_closed", "new_best", "schedule_halted"]


def test_ticks_that_only_lose_money_halt_it_under_that_name(terminal, provider):
    provider.script(ENGINEER, Says(ABSTAIN, breaks=True))
    assert run_schedule(terminal, "--give-up-after", 1, "--wait", 0).code == 4
    assert "spent money and finished no candidate" in provider.others[-1]["text"]


def test_a_tick_has_its_own_cap(terminal, provider):
    provider.script(ENGINEER, FULL_LENGTH_REPLY)
    run_schedule(terminal, "--tick-budget", "0.07", "--generations", 100, "--ticks", 2)
    spent = [nanos for (nanos,) in terminal.query("SELECT spent_nanos FROM ticks")]
    assert len(spent) == 2
    assert all(0 < nanos <= 70_000_000 for nanos in spent)


def test_a_standing_cap_pauses_it_and_does_not_end_it(terminal, provider):
    provider.script(ENGINEER, one_better)
    terminal.harness("budget", "set", 0, "--per", "day")
    run_schedule(terminal, "--ticks", 3)
    assert provider.requests == []
    assert notified_events(provider) == ["budget_reached"]
    terminal.harness("budget", "remove", "--per", "day")
    assert terminal.harness("schedule", "tick").code == 0
    assert terminal.schedule_status["best_score"] == 99


def test_a_tick_that_finds_another_running_exits_75_and_remove_ends_it(terminal, held):
    process = terminal.start(*terminal.schedule("run", "--no-sandbox"))
    assert held.arrived.wait(60)
    assert terminal.harness("schedule", "tick").code == 75
    assert terminal.schedule_status["last_tick"]["outcome"] == "running"
    terminal.harness("schedule", "remove")
    held.release.set()
    assert terminal.finish(process).code in (0, 130)

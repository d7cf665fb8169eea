"""Standing caps."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness.ledger.budgets import Budget
from tests.support.provider import ABSTAIN, ENGINEER, Says
from tests.support.terminal import write_task

pytestmark = pytest.mark.slow

FULL = Says(ABSTAIN, output_tokens=1000, delay=0.05)


def standing(terminal):
    [cap] = terminal.harness("budget", "show", "--json").json["budgets"]
    return {name.removesuffix("_usd"): Decimal(usd) for name, usd in cap.items() if name.endswith("_usd")}


def test_eight_processes_never_pass_one_cap(terminal, provider):
    provider.script(ENGINEER, FULL)
    assert "turns over at" in terminal.harness("budget", "set", "1", "--per", "day").out
    processes = []
    for number in range(8):
        terminal.task = write_task(terminal.home / f"task{number}")
        processes.append(terminal.start_run("--no-sandbox", "--patience", 100, width=4, generations=100))
    results = [terminal.finish(process) for process in processes]
    assert {(result.code, "standing cap" in result.err) for result in results} == {(3, True)}
    assert Decimal("0.9") < provider.bill <= 1
    assert standing(terminal) == {
        "limit": 1,
        "spent": provider.bill,
        "held": 0,
        "assumed": 0,
        "left": 1 - provider.bill,
    }


def test_a_cap_counts_what_was_spent_before_it_and_binds_only_its_task_and_real_money(terminal, provider):
    provider.script(ENGINEER, FULL)
    terminal.run("--no-sandbox")
    terminal.harness("budget", "set", provider.bill, "--task", terminal.task)
    assert standing(terminal)["left"] == 0
    assert terminal.run("--no-sandbox").code == 3
    assert terminal.run("--no-sandbox", "--rehearse").code == 0
    terminal.task = write_task(terminal.home / "another")
    assert terminal.run("--no-sandbox").code == 0


def test_a_dead_processs_reservation_keeps_nobody_waiting(terminal, provider, held):
    terminal.routes.write_text(
        terminal.routes.read_text() + f'[routes.cheap]\nchain = ["openrouter:{ENGINEER}"]'
    )
    terminal.harness("budget", "set", "0.15")
    asking = ("delegate", "cheap", "Hi.", "--routes", terminal.routes)
    with terminal.start(*asking) as first:
        assert held.arrived.wait(60)
        second = terminal.start(*asking)
        reserved = standing(terminal)["held"]
        first.kill()
    assert terminal.finish(second).code == 3
    assert len(provider.requests) == 1
    assert standing(terminal)["assumed"] == reserved > 0


def test_a_new_period_starts_from_nothing(terminal, provider):
    provider.script(ENGINEER, FULL)
    terminal.run("--no-sandbox")
    with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db:
        db.executescript("DROP TRIGGER reservations_no_update; UPDATE reservations SET reserved_at = 1e9")
    terminal.harness("budget", "set", "5", "--per", "month")
    assert standing(terminal)["left"] == 5


@pytest.mark.parametrize(
    ("per", "start", "end"),
    [
        ("day", "2026-12-31", "2027-01-01"),
        ("week", "2026-12-28", "2027-01-04"),
        ("month", "2026-12-01", "2027-01-01"),
    ],
)
def test_when_a_period_turns_over(per, start, end):
    span = Budget(None, per, 0).span(datetime(2026, 12, 31, 23, 59, tzinfo=UTC))
    assert [moment.isoformat() for moment in span] == [f"{day}T00:00:00+00:00" for day in (start, end)]

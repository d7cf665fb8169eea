"""Standing caps."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness.ledger.budgets import Budget
from tests.provider import ABSTAIN, ENGINEER, Says
from tests.user import write_task

FULL = Says(ABSTAIN, output_tokens=1000, delay=0.05)


def standing(user):
    [cap] = user.harness("budget", "show", "--json").json["budgets"]
    return {name.removesuffix("_usd"): Decimal(usd) for name, usd in cap.items() if name.endswith("_usd")}


def test_eight_processes_never_pass_one_cap(user, provider):
    provider.script(ENGINEER, FULL)
    assert "turns over at" in user.harness("budget", "set", "1", "--per", "day").out
    processes = []
    for number in range(8):
        user.task = write_task(user.home / f"task{number}")
        processes.append(user.start_run("--no-sandbox", "--patience", 100, width=4, generations=100))
    results = [user.finish(process) for process in processes]
    assert {(result.code, "standing cap" in result.err) for result in results} == {(3, True)}
    assert Decimal("0.9") < provider.bill <= 1
    assert standing(user) == {
        "limit": 1,
        "spent": provider.bill,
        "held": 0,
        "assumed": 0,
        "left": 1 - provider.bill,
    }


def test_a_cap_counts_what_was_spent_before_it_and_binds_only_its_task_and_real_money(user, provider):
    provider.script(ENGINEER, FULL)
    user.run("--no-sandbox")
    user.harness("budget", "set", provider.bill, "--task", user.task)
    assert (standing(user)["left"], user.run("--no-sandbox").code) == (0, 3)
    assert user.run("--no-sandbox", "--rehearse").code == 0
    user.task = write_task(user.home / "another")
    assert user.run("--no-sandbox").code == 0


def test_a_dead_processs_reservation_keeps_nobody_waiting(user, provider, held):
    user.routes.write_text(user.routes.read_text() + f'[routes.cheap]\nchain = ["openrouter:{ENGINEER}"]')
    user.harness("budget", "set", "0.15")
    asking = ("delegate", "cheap", "Hi.", "--routes", user.routes)
    with user.start(*asking) as first:
        assert held.arrived.wait(60)
        second, reserved = user.start(*asking), standing(user)["held"]
        first.kill()
    assert (user.finish(second).code, len(provider.requests)) == (3, 1)
    assert standing(user)["assumed"] == reserved > 0


def test_a_new_period_starts_from_nothing(user, provider):
    provider.script(ENGINEER, FULL)
    user.run("--no-sandbox")
    with closing(sqlite3.connect(user.ledger / "ledger.db")) as db:
        db.executescript("DROP TRIGGER reservations_no_update; UPDATE reservations SET reserved_at = 1e9")
    user.harness("budget", "set", "5", "--per", "month")
    assert standing(user)["left"] == 5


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

"""`harness reconcile` corrects assumed costs, and checks the ledger's totals."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, Raw, Says

pytestmark = pytest.mark.slow


def reconcile(terminal):
    return terminal.harness("reconcile", "--routes", terminal.routes, "--json")


@pytest.mark.parametrize("own_key", [False, True])
def test_a_404_is_not_free_and_a_known_cost_corrects_every_total_once(terminal, provider, own_key):
    provider.script(ENGINEER, Says(ABSTAIN, reports=()))
    terminal.harness("budget", "set", 5)
    terminal.harness(*terminal.schedule("run", "--no-sandbox", "--ticks", 1))
    assumed = terminal.spent
    not_found = reconcile(terminal).json
    assert not_found["corrected"] == []
    assert Decimal(not_found["assumed_usd"]) == assumed

    if own_key:
        costs = {"total_cost": 0, "upstream_inference_cost": float(provider.bill)}
    else:
        costs = {"total_cost": float(provider.bill), "upstream_inference_cost": 9}
    provider.pages["/generation"] = Raw(200, {"data": {"is_byok": own_key, **costs}})
    first = reconcile(terminal).json
    assert len(first["corrected"]) == 1
    assert first["discrepancies"] == []
    second = reconcile(terminal).json
    assert second["corrected"] == []
    assert second["discrepancies"] == []

    report = terminal.harness("report", "--json").json
    [standing_cap] = terminal.harness("budget", "show", "--json").json["budgets"]
    assert Decimal(report["spent_usd"]) == provider.bill
    assert Decimal(report["rows"][0]["billed_usd"]) == provider.bill
    assert Decimal(standing_cap["spent_usd"]) == provider.bill
    assert Decimal(terminal.schedule_status["spent_usd"]) == provider.bill
    assert terminal.spent == assumed  # the settlement itself is never rewritten
    assert assumed > provider.bill


@pytest.mark.parametrize("damage", ["caps SET spent_nanos = 1", "totals SET billed = billed + 1"])
def test_a_total_that_differs_from_its_entries_is_found(terminal, provider, damage):
    provider.script(ENGINEER, ABSTAIN)
    terminal.run("--no-sandbox")
    with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db:
        db.executescript(f"UPDATE {damage}")
    result = reconcile(terminal)
    assert result.code == 4
    assert len(result.json["discrepancies"]) == 1

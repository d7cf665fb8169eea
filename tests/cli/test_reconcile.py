"""harness reconcile and harness prune."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, Raw, Says
from tests.support.terminal import costing

pytestmark = pytest.mark.slow


def reconciled(terminal):
    return terminal.harness("reconcile", "--routes", terminal.routes, "--json")


@pytest.mark.parametrize("own_key", [False, True])
def test_a_404_is_not_free_and_a_known_cost_corrects_every_total_once(terminal, provider, own_key):
    provider.script(ENGINEER, Says(ABSTAIN, reports=()))
    terminal.harness("budget", "set", 5)
    terminal.harness(*terminal.schedule("run", "--no-sandbox", "--ticks", 1))
    assumed = terminal.spent
    first = reconciled(terminal).json
    assert first["corrected"] == []
    assert Decimal(first["assumed_usd"]) == assumed
    costs = (
        {"total_cost": 0, "upstream_inference_cost": float(provider.bill)}
        if own_key
        else {"total_cost": float(provider.bill), "upstream_inference_cost": 9}
    )
    provider.pages["/generation"] = Raw(200, {"data": {"is_byok": own_key, **costs}})
    results = [reconciled(terminal).json for _ in range(2)]
    assert [(len(result["corrected"]), result["discrepancies"]) for result in results] == [(1, []), (0, [])]
    report = terminal.harness("report", "--json").json
    [cap] = terminal.harness("budget", "show", "--json").json["budgets"]
    totals = (
        report["spent_usd"],
        report["rows"][0]["billed_usd"],
        cap["spent_usd"],
        terminal.schedule_status["spent_usd"],
    )
    assert {Decimal(total) for total in totals} == {provider.bill}
    assert terminal.spent == assumed > provider.bill


@pytest.mark.parametrize("damage", ["caps SET spent_nanos = 1", "totals SET billed = billed + 1"])
def test_a_total_that_differs_from_its_entries_is_found(terminal, provider, damage):
    provider.script(ENGINEER, ABSTAIN)
    terminal.run("--no-sandbox")
    with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db:
        db.executescript(f"UPDATE {damage}")
    result = reconciled(terminal)
    assert result.code == 4
    assert len(result.json["discrepancies"]) == 1


def test_pruning_takes_the_words_and_leaves_the_report(terminal, provider):
    provider.script(ENGINEER, costing(90))
    terminal.run("--no-sandbox")
    before = terminal.harness("report", "--json").json
    assert [terminal.harness("prune", "--before", slip).code for slip in ("6m", "2999-01-01")] == [2, 2]
    assert ["of 0 calls" in terminal.harness("prune", "--before", age).out for age in ("1d", "0s")] == [
        True,
        False,
    ]
    assert terminal.harness("report", "--json").json == before
    assert b"You are the engineer" not in (terminal.ledger / "ledger.db").read_bytes()
    assert "have been pruned" in terminal.harness("show", 1).out

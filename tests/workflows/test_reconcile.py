"""harness reconcile and harness prune."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from tests.provider import ABSTAIN, ENGINEER, Raw, Says
from tests.user import costing


def reconciled(user):
    return user.harness("reconcile", "--routes", user.routes, "--json")


@pytest.mark.parametrize("own_key", [False, True])
def test_a_404_is_not_free_and_a_known_cost_corrects_every_total_once(user, provider, own_key):
    provider.script(ENGINEER, Says(ABSTAIN, reports=()))
    user.harness("budget", "set", 5)
    user.harness(*user.schedule("run", "--no-sandbox", "--ticks", 1))
    assumed, first = user.spent, reconciled(user).json
    assert (first["corrected"], Decimal(first["assumed_usd"])) == ([], assumed)
    costs = (
        {"total_cost": 0, "upstream_inference_cost": float(provider.bill)}
        if own_key
        else {"total_cost": float(provider.bill), "upstream_inference_cost": 9}
    )
    provider.pages["/generation"] = Raw(200, {"data": {"is_byok": own_key, **costs}})
    results = [reconciled(user).json for _ in range(2)]
    assert [(len(result["corrected"]), result["discrepancies"]) for result in results] == [(1, []), (0, [])]
    report, [cap] = (
        user.harness("report", "--json").json,
        user.harness("budget", "show", "--json").json["budgets"],
    )
    totals = (
        report["spent_usd"],
        report["rows"][0]["billed_usd"],
        cap["spent_usd"],
        user.schedule_status["spent_usd"],
    )
    assert {Decimal(total) for total in totals} == {provider.bill}
    assert user.spent == assumed > provider.bill


@pytest.mark.parametrize("damage", ["caps SET spent_nanos = 1", "totals SET billed = billed + 1"])
def test_a_total_that_differs_from_its_entries_is_found(user, provider, damage):
    provider.script(ENGINEER, ABSTAIN)
    user.run("--no-sandbox")
    with closing(sqlite3.connect(user.ledger / "ledger.db")) as db:
        db.executescript(f"UPDATE {damage}")
    result = reconciled(user)
    assert (result.code, len(result.json["discrepancies"])) == (4, 1)


def test_pruning_takes_the_words_and_leaves_the_report(user, provider):
    provider.script(ENGINEER, costing(90))
    user.run("--no-sandbox")
    before = user.harness("report", "--json").json
    assert [user.harness("prune", "--before", slip).code for slip in ("6m", "2999-01-01")] == [2, 2]
    assert ["of 0 calls" in user.harness("prune", "--before", age).out for age in ("1d", "0s")] == [
        True,
        False,
    ]
    assert user.harness("report", "--json").json == before
    assert b"You are the engineer" not in (user.ledger / "ledger.db").read_bytes()
    assert "have been pruned" in user.harness("show", 1).out

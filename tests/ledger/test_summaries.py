"""The summaries that triggers keep agree with the entries, and with what the migration makes of them."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count
from unittest.mock import patch

import pytest

from harness.errors import Failure, FailureKind
from harness.ledger import (
    accounts,
    candidates,
    corrections,
    runs,
    spend_history,
    summaries,
    totals,
    unmetered,
)
from harness.ledger.accounts import CallLabel, Settlement
from harness.ledger.candidates import Candidate, Milestone
from harness.ledger.engineers import judging_costs
from harness.ledger.schema import MIGRATIONS
from harness.ledger.scope import Scope

FIRST = Candidate("run-1.1", "run", "", lane=1, generation=1, role="second", reached=Milestone.BETTER)


def request(db, step, model, settlement=None):
    label = CallLabel(step, "engineer", "p", model, 1)
    reservation = accounts.reserve(db, "run", label, [accounts.run_cap_id("run")], 1000, b"")
    if settlement:
        accounts.settle(db, reservation, settlement)
    return reservation


def fill(db):
    """Write a call from before its candidate's row, a fallback, a correction, and a request in flight."""
    runs.start(db, "run", runs.NewRun("research", "/task", 10**9))
    request(db, "lane/1/generation/1/analyst", "a", Settlement("billed", 1))
    candidates.save(db, FIRST, Candidate("run-1.10", "run", "", lane=1, generation=10))
    lost = request(db, "lane/1/generation/1/engineer", "a", Settlement("assumed", 1000))
    accounts.write_off(db, [lost], "timeout", "too slow")
    for detail in ("first", "latest"):
        failure = Failure(link="p:a", attempt=1, kind=FailureKind.TRANSIENT, detail=detail)
        runs.record_failure(db, "run", "step", "engineer", failure)
        runs.record_fallback(db, "run", "step", "engineer", failure, "p:b")
    request(db, "lane/1/generation/1/engineer", "b", Settlement("billed", 20))
    request(db, "lane/1/generation/10/engineer", "a", Settlement("computed", 300))
    request(db, "lane/1/generation/2/analyst", "a", Settlement("billed", 4000))
    [assumed] = corrections.assumed_calls(db)
    corrections.correct(db, corrections.Correction(call=assumed, cost=50, input_tokens=1, output_tokens=1))
    request(db, "lane/1/generation/10/falsifier", "a")
    ticket = unmetered.begin(
        db, "run", CallLabel("cli", "engineer", "c", "m", 1), unmetered.Allowance(9, 99), 9, b""
    )
    unmetered.end(db, ticket, b"", None, None, None)


@pytest.fixture(params=["kept by triggers", "made by the migration"])
def db(request):
    statements = [statement for migration in MIGRATIONS for statement in migration]
    later = summaries.FIFTH if request.param == "made by the migration" else []
    with closing(sqlite3.connect(":memory:")) as db, patch("time.time", count(1000).__next__):
        db.row_factory = sqlite3.Row
        for statement in statements:
            if statement not in later:
                db.execute(statement)
        fill(db)
        for statement in later:
            db.execute(statement)
        yield db


def rows(db, query):
    return [tuple(row) for row in db.execute(query)]


def test_each_call_and_candidate_has_its_cost(db):
    assert rows(db, "SELECT links, cost_nanos, seconds, fault FROM call_totals ORDER BY id") == [
        ("p:a", 1, 1, None),
        ("p:a,p:b", 70, 2, "too slow"),
        ("p:a", 300, 1, None),
        ("p:a", 4000, 1, None),
        ("p:a", 0, 0, None),
        ("c:m", 0, 1, None),
    ]
    assert rows(db, "SELECT id, cost_nanos FROM candidate_costs") == [("run-1.1", 71), ("run-1.10", 300)]


def test_judging_is_counted_whether_a_call_came_before_its_candidate_seemed_better_or_after(db):
    assert judging_costs(db, Scope()) == {"second": 71}
    for cost, step in enumerate(["1/falsifier", "1/reviewer", "10/reviewer"]):
        candidates.save(db, replace(FIRST, reached=Milestone.BETTER + cost - 1))
        request(db, f"lane/1/generation/{step}", "a", Settlement("billed", 100 * (cost + 1)))
    assert judging_costs(db, Scope()) == judging_costs(db, Scope(since=0)) == {"second": 371}


def test_a_period_that_begins_within_an_hour_has_the_rest_of_it_and_the_later_hours(db):
    with patch("time.time", lambda: 9000):
        request(db, "late", "a", Settlement("billed", 50_000))
    [(since,)] = rows(db, "SELECT reserved_at FROM attempts WHERE cost_nanos = 300")
    assert [group.cost for group in totals.spend(db, Scope(since=since), "role")] == [54_300]


def test_the_running_total_has_the_correction_where_the_cost_was(db):
    moments = [at + 0.5 for (at,) in rows(db, "SELECT settled_at FROM settlements")]
    assert spend_history.spent_by(db, Scope(), [0, *moments]) == [0, 1, 51, 71, 371, 4371]
    assert spend_history.over_time(db, Scope(since=moments[2]))[-1].spent == 4300


def test_faults_are_counted_with_the_latest_cause(db):
    for count_of in (totals.failures, totals.fallbacks):
        [counted] = count_of(db, Scope())
        assert (counted.count, counted.latest) == (2, "latest")

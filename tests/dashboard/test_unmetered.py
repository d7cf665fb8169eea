"""A cost that leaves out calls on a subscription never looks whole, or like nothing."""

import sqlite3
from contextlib import closing

import pytest

from benchmarks.dashboard import RUN, live_search
from harness.ledger import runs, unmetered
from harness.ledger.accounts import CallLabel
from tests.support.dashboard import client_of, column_of, link_named, words_of


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unmetered") / "ledger"
    with live_search(folder, 2):
        with closing(sqlite3.connect(folder / "ledger.db")) as db, db:
            db.row_factory = sqlite3.Row
            runs.start(db, "asked", runs.NewRun("delegate", "review", 10**9))
            db.execute("UPDATE candidates SET role = 'tuner' WHERE lane = 2")
            db.execute("UPDATE candidates SET role = 'rebuild' WHERE lane = 3")
            db.execute("UPDATE steps SET name = 'rebuild' WHERE name LIKE 'lane/3/%'")
            steps = [(RUN, f"lane/2/generation/1/{role}") for role in ("tuner", "falsifier")]
            for run, step in (*steps, ("asked", "review")):
                label = CallLabel(step, step.rpartition("/")[2], "cli", "model", 1)
                ticket = unmetered.begin(db, run, label, unmetered.Allowance(9, 99), 9, b"")
                unmetered.end(db, ticket, b"", None, None, None)
        yield client_of(folder)


def marked(cells):
    return [cell.endswith(" + unmetered") for cell in cells]


def test_a_task_and_its_runs_are_marked(client):
    assert marked(column_of(client.get("/runs"), "Spent")) == [True, True, True]


def test_only_the_candidate_that_made_the_call_is_marked(client):
    assert marked(column_of(client.get("/candidates"), "Cost")) == [False, True, False]


def test_a_role_and_the_cost_of_a_promotion_are_marked(client):
    for address in ("/money", f"/report.html?run={RUN}"):
        assert "tuner $0.00 + unmetered" in words_of(client.get(address))
    assert words_of(client.get("/money")).partition("Per promotion ")[2].split()[1:3] == ["+", "unmetered"]


def test_an_engineers_cost_with_such_judges_is_marked(client):
    page = client.get("/money")
    assert marked(column_of(page, "With judges")) == [True, True]


def test_calls_can_be_filtered_by_a_role_that_has_no_metered_one(client):
    page = client.get(link_named(client.get("/calls"), "tuner"))
    assert column_of(page, "Cost") == ["unmetered"]


def test_the_judging_of_rebuilds_is_marked(client):
    assert "+ unmetered in checks" in words_of(client.get("/"))
    assert client.get(f"/report.json?run={RUN}").json()["rebuilds"]["has_unmetered_judges"] is True


def test_a_call_that_fell_back_to_a_subscription_still_shows_what_was_paid(client):
    metered, mixed = sorted(column_of(client.get("/calls?role=falsifier"), "Cost"), key=len)
    assert marked([metered, mixed]) == [False, True]
    assert mixed.startswith("$0.0")

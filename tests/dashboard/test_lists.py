"""A long run can be sorted, filtered, searched and paged through, and its chart loses nothing."""

import json
import sqlite3
from contextlib import closing

import pytest

from benchmarks.dashboard import RUN, live_search
from harness.spend.money import dollars
from tests.support.dashboard import chart_of, client_of, column_of, link_named, words_of

pytestmark = pytest.mark.xdist_group("long run")

SIZE = 450


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long") / "ledger"
    with live_search(folder, SIZE):
        yield folder


@pytest.fixture(scope="module")
def client(ledger):
    return client_of(ledger)


def ids(ledger, query):
    with closing(sqlite3.connect(ledger / "ledger.db")) as db:
        return [str(row[0]) for row in db.execute(query)]


def pages_from(client, address, button):
    while address:
        yield (page := client.get(address))
        address = link_named(page, button)


COST = """(SELECT sum(cost_nanos) FROM attempts
           WHERE step GLOB 'lane/' || lane || '/generation/' || generation || '/*')"""


@pytest.mark.parametrize(
    ("query", "clause"),
    [
        ("", "ORDER BY rowid DESC"),
        ("sort=score&order=ascending", "WHERE score NOTNULL ORDER BY score, rowid"),
        ("sort=cost&role=second", f"WHERE role = 'second' ORDER BY {COST} DESC"),
        ("sort=seconds&outcome=invalid", "WHERE status = 'invalid' ORDER BY ended_at - started_at DESC"),
        ("q=UNROLL+00012", "WHERE idea GLOB '*00012*' ORDER BY rowid DESC"),
        (f"parent={RUN}-1.9", f"WHERE parent_id = '{RUN}-1.9' ORDER BY rowid DESC"),
    ],
)
def test_paging_gives_each_candidate_once_and_in_order_both_ways(ledger, client, query, clause):
    expected = ids(ledger, f"SELECT id FROM candidates {clause}")
    assert expected
    forwards = list(pages_from(client, f"/candidates?{query}", "Next"))
    assert [each for page in forwards for each in column_of(page, "Candidate")] == expected
    backwards = list(pages_from(client, str(forwards[-1].url), "Previous"))
    assert [each for page in backwards[::-1] for each in column_of(page, "Candidate")] == expected


@pytest.mark.parametrize(
    ("query", "clause"),
    [
        ("sort=seconds&role=second", "WHERE role = 'second' ORDER BY id DESC"),  # all of them tie
        ("sort=cost&with=faults", "WHERE fault NOTNULL ORDER BY cost_nanos DESC"),
        ("q=falsifier", "WHERE role = 'falsifier' ORDER BY id DESC"),
    ],
)
def test_paging_gives_each_call_once_and_in_order(ledger, client, query, clause):
    listed = [
        each for page in pages_from(client, f"/calls?{query}", "Next") for each in column_of(page, "Call")
    ]
    assert listed == ids(ledger, f"SELECT id FROM attempts {clause}")


def test_a_search_takes_wildcards_as_they_are(client):
    assert "Nothing matches" in words_of(client.get("/candidates?q=%25"))


def charted(page):
    return {point["id"] for points in chart_of(page).values() for point in points if "id" in point}


def test_a_thinned_chart_keeps_every_promotion_and_zooming_reaches_the_rest(ledger, client):
    page = client.get("/progress")
    assert len(charted(page)) < SIZE * 0.9
    assert set(ids(ledger, "SELECT id FROM candidates WHERE status = 'promoted'")) <= charted(page)
    halves = [client.get(link_named(page, f"zoom to the {half} half")) for half in ("earlier", "later")]
    assert charted(halves[0]) | charted(halves[1]) == set(ids(ledger, "SELECT id FROM candidates"))


def test_a_point_stands_at_the_dollars_that_had_been_spent_when_its_candidate_ended(ledger, client):
    point = chart_of(client.get("/progress"))["Promoted"][-1]
    ended = f"(SELECT ended_at FROM candidates WHERE id = '{point['id']}')"
    [spent] = ids(ledger, f"SELECT sum(cost_nanos) FROM attempts WHERE settled_at <= {ended}")
    assert point["x"] == pytest.approx(int(spent) / 1e9, abs=0.02)


def test_money_has_what_each_engineer_cost_with_its_judges(ledger, client):
    [cost] = ids(
        ledger,
        f"""SELECT sum(iif(reached >= 3, {COST}, (SELECT cost_nanos FROM attempts
                WHERE step = 'lane/' || lane || '/generation/' || generation || '/second')))
            FROM candidates WHERE role = 'second'""",
    )
    page = client.get("/money")
    assert column_of(page, "Engineer") == ["engineer", "second"]
    assert column_of(page, "With judges")[1] == dollars(int(cost))


def test_the_chart_has_the_target(client):
    assert {point["y"] for point in chart_of(client.get("/progress"))["Target"]} == {20}


def test_a_noisy_best_has_its_interval_as_scores(tmp_path):
    beside = {"beside": {f"{RUN}-0": {"score": 2, "interval": [1, 2]}}}
    with live_search(tmp_path / "ledger", 8):
        with closing(sqlite3.connect(tmp_path / "ledger/ledger.db")) as db, db:
            db.execute("UPDATE candidates SET measurement = ? WHERE score = 5", (json.dumps(beside),))
        chart = chart_of(client_of(tmp_path / "ledger").get("/progress"))
    assert [chart[label][-1]["y"] for label in ("95% interval", "Best", "")] == [4, 5, 6]

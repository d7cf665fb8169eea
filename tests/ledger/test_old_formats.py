"""Each ledger that a release has written opens whole. tests/ledgers has a sample of every format."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from harness.ledger import requests
from harness.ledger.journal import StepKind
from harness.ledger.reader import reading
from harness.ledger.schema import MIGRATIONS
from harness.ledger.store import Ledger
from tests.support.dashboard import client_of
from tests.support.provider import REVIEWER

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[1] / "ledgers"
# The migration goes by the fields of a step's result, so this goes by the step's name instead.
KINDS_BY_STEP_NAME = {
    r"/choice$": StepKind.ASSIGNMENT,
    r"/twin$": StepKind.DUPLICATE_CHECK,
    r"/judged$": StepKind.JUDGED_SCORE,
    r"^preflight$": StepKind.PREFLIGHT,
    r"^start$": StepKind.SNAPSHOT,
}


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def facts(request, terminal):
    """Unpack a sample as the terminal's ledger, and return what its own release said of it."""
    sample = SAMPLES / f"format-{request.param}"
    subprocess.run(["tar", "-xf", sample / "ledger.tar.xz", "-C", terminal.home], check=True)
    return json.loads((sample / "facts.json").read_text())


def is_within(old, new):
    """Say whether `new` holds all of the JSON value `old`. A later release may add keys."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and is_within(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def schema_of(path):
    with closing(sqlite3.connect(path)) as db:
        return {
            name: " ".join((sql or "").split())
            for name, sql in db.execute("SELECT name, sql FROM sqlite_master")
        }


def test_every_row_survives_and_the_schema_is_that_of_a_new_ledger(terminal, facts):
    queries = []
    for (table,) in terminal.query("SELECT name FROM sqlite_master WHERE type = 'table'"):
        columns = [name for (name,) in terminal.query(f"SELECT name FROM pragma_table_info('{table}')")]
        queries.append(f"SELECT {', '.join(columns)} FROM {table}")
    rows_before = {query: terminal.query(query) for query in queries}

    assert terminal.harness("reconcile", "--json").json["discrepancies"] == []
    assert {query: terminal.query(query) for query in queries} == rows_before
    assert terminal.harness("budget", "show", "--ledger", terminal.home / "new").code == 0
    assert schema_of(terminal.ledger / "ledger.db") == schema_of(terminal.home / "new/ledger.db")


def expected_kind(step_name, has_calls):
    if has_calls:
        return StepKind.ANSWER
    for pattern, kind in KINDS_BY_STEP_NAME.items():
        if re.search(pattern, step_name):
            return kind
    return StepKind.MEASUREMENT


@pytest.mark.parametrize("facts", [1, 2], indirect=True)  # later formats store the kind
def test_every_step_gets_its_right_kind(terminal, facts):
    Ledger.settled(terminal.ledger)
    steps_with_calls = set(terminal.query("SELECT run_id, step FROM reservations"))
    steps = terminal.query("SELECT run_id, name, kind FROM steps")
    for run_id, name, kind in steps:
        assert kind == expected_kind(name, has_calls=(run_id, name) in steps_with_calls), name
    assert len({kind for _, _, kind in steps}) >= 5


def test_its_reports_say_what_they_said_and_its_settings_and_candidates_are_read(terminal, facts):
    for run_id, old_report in facts["reports"].items():
        del old_report["approvals"]  # they have expired since
        assert is_within(old_report, terminal.harness("report", run_id, "--json").json)
    assert Decimal(terminal.harness("report", "--all", "--json").json["spent_usd"]) == Decimal(facts["bill"])
    assert terminal.schedule_status["ticks"] == 1
    assert terminal.harness("config", "--json").json["defaults"]["code-reviewer"]["link"] == "opus"
    [(best,)] = terminal.query("SELECT id FROM candidates WHERE score = 80 AND status = 'promoted'")
    assert terminal.harness("export", best, "--to", "best").code == 0
    assert "COST = 80" in (terminal.home / "best/program.py").read_text()
    assert terminal.harness("show", best).code == 0


def test_its_summaries_agree_with_its_entries_and_the_dashboard_opens_it(terminal, facts):
    client = client_of(Ledger.settled(terminal.ledger))
    spent = "SELECT run_id, sum(cost_nanos) AS nanos FROM {} GROUP BY 1 HAVING nanos"
    marked = "SELECT run_id, max(spent_nanos) AS nanos FROM spend_marks GROUP BY 1 HAVING nanos"
    expected = terminal.query(spent.format("attempts"))
    assert terminal.query(spent.format("call_totals")) == terminal.query(marked) == expected != []

    run = facts["stopped"]
    tabs = [f"/{tab}?run={run}" for tab in ("", "progress", "candidates", "calls", "money")]
    shown = terminal.query("SELECT id FROM runs UNION SELECT id FROM candidates UNION SELECT 1")
    for address in (*tabs, "/runs", "/?all", *(f"/show/{each}" for (each,) in shown)):
        assert client.get(address).status_code == 200, address


def test_each_of_its_requests_can_be_read(terminal, facts):
    with reading(Ledger.settled(terminal.ledger)) as reader:
        ids = reader.db.execute("SELECT id FROM reservations WHERE role != 'costly'").fetchall()
        assert all(json.loads(requests.read(reader.db, request_id))["messages"] for (request_id,) in ids)


def test_its_stopped_run_resumes_and_pays_for_nothing_twice(terminal, provider, facts):
    assert terminal.resume(facts["stopped"]).json["best_score"] == 50
    assert [request["model"] for request in provider.requests] == [REVIEWER]


@pytest.mark.parametrize("command", [["report"], ["budget", "show"], ["resume"], ["run", "--budget", "1"]])
def test_a_ledger_from_a_newer_release_is_refused_untouched(terminal, facts, command):
    def ledger_files():
        return {path: path.read_bytes() for path in terminal.ledger.rglob("*") if path.is_file()}

    terminal.query(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = ledger_files()
    result = terminal.harness(*command)
    assert result.code == 2
    assert "upgrade harness" in result.err
    assert ledger_files() == before

"""Each ledger that a release has written opens whole. tests/ledgers has a sample of every format."""

import json
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from harness.ledger.schema import MIGRATIONS
from tests.support.provider import REVIEWER

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[1] / "ledgers"


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def facts(request, terminal):
    sample = SAMPLES / f"format-{request.param}"
    subprocess.run(["tar", "-xf", sample / "ledger.tar.xz", "-C", terminal.home], check=True)
    return json.loads((sample / "facts.json").read_text())


def is_within(old, new):
    """A later release may add keys."""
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
    tables = [name for (name,) in terminal.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    columns = {
        table: ", ".join(row[1] for row in terminal.query(f"PRAGMA table_info({table})")) for table in tables
    }
    before = {table: terminal.query(f"SELECT {columns[table]} FROM {table}") for table in tables}
    assert terminal.harness("reconcile", "--json").json["discrepancies"] == []
    assert {table: terminal.query(f"SELECT {columns[table]} FROM {table}") for table in tables} == before
    assert terminal.harness("budget", "show", "--ledger", terminal.home / "new").code == 0
    assert schema_of(terminal.ledger / "ledger.db") == schema_of(terminal.home / "new/ledger.db")


def test_its_reports_say_what_they_said_and_its_settings_and_candidates_are_read(terminal, facts):
    for run_id, report in facts["reports"].items():
        assert is_within(
            report | {"approvals": []}, terminal.harness("report", run_id, "--json").json | {"approvals": []}
        )
    assert Decimal(terminal.harness("report", "--all", "--json").json["spent_usd"]) == Decimal(facts["bill"])
    assert terminal.schedule_status["ticks"] == 1
    assert terminal.harness("config", "--json").json["defaults"]["code-reviewer"]["link"] == "opus"
    [(best,)] = terminal.query("SELECT id FROM candidates WHERE score = 80 AND status = 'promoted'")
    assert terminal.harness("export", best, "--to", "best").code == 0
    assert "COST = 80" in (terminal.home / "best/program.py").read_text()
    assert terminal.harness("show", best).code == 0


def test_its_stopped_run_resumes_and_pays_for_nothing_twice(terminal, provider, facts):
    assert terminal.resume(facts["stopped"]).json["best_score"] == 50
    assert [request["model"] for request in provider.requests] == [REVIEWER]


@pytest.mark.parametrize("command", [["report"], ["budget", "show"], ["resume"], ["run", "--budget", "1"]])
def test_one_from_a_newer_release_is_refused_untouched(terminal, facts, command):
    def everything():
        return {path: path.read_bytes() for path in terminal.ledger.rglob("*") if path.is_file()}

    terminal.query(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = everything()
    result = terminal.harness(*command)
    assert result.code == 2
    assert "upgrade harness" in result.err
    assert everything() == before

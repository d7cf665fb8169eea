"""Each ledger that a release has written opens whole. tests/ledgers has a sample of every format."""

import json
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from harness.ledger.schema import MIGRATIONS
from tests.provider import REVIEWER

SAMPLES = Path(__file__).parents[1] / "ledgers"


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def facts(request, user):
    sample = SAMPLES / f"format-{request.param}"
    subprocess.run(["tar", "-xf", sample / "ledger.tar.xz", "-C", user.home], check=True)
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


def test_every_row_survives_and_the_schema_is_that_of_a_new_ledger(user, facts):
    tables = [name for (name,) in user.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    columns = {
        table: ", ".join(row[1] for row in user.query(f"PRAGMA table_info({table})")) for table in tables
    }
    before = {table: user.query(f"SELECT {columns[table]} FROM {table}") for table in tables}
    assert user.harness("reconcile", "--json").json["discrepancies"] == []
    assert {table: user.query(f"SELECT {columns[table]} FROM {table}") for table in tables} == before
    assert user.harness("budget", "show", "--ledger", user.home / "new").code == 0
    assert schema_of(user.ledger / "ledger.db") == schema_of(user.home / "new/ledger.db")


def test_its_reports_say_what_they_said_and_its_settings_and_candidates_are_read(user, facts):
    for run_id, report in facts["reports"].items():
        assert is_within(
            report | {"approvals": []}, user.harness("report", run_id, "--json").json | {"approvals": []}
        )
    assert Decimal(user.harness("report", "--all", "--json").json["spent_usd"]) == Decimal(facts["bill"])
    assert user.schedule_status["ticks"] == 1
    assert user.harness("config", "--json").json["defaults"]["code-reviewer"]["link"] == "opus"
    [(best,)] = user.query("SELECT id FROM candidates WHERE score = 80 AND status = 'promoted'")
    assert user.harness("export", best, "--to", "best").code == 0
    assert "COST = 80" in (user.home / "best/program.py").read_text()
    assert user.harness("show", best).code == 0


def test_its_stopped_run_resumes_and_pays_for_nothing_twice(user, provider, facts):
    assert user.resume(facts["stopped"]).json["best_score"] == 50
    assert [request["model"] for request in provider.requests] == [REVIEWER]


@pytest.mark.parametrize("command", [["report"], ["budget", "show"], ["resume"], ["run", "--budget", "1"]])
def test_one_from_a_newer_release_is_refused_untouched(user, facts, command):
    def everything():
        return {path: path.read_bytes() for path in user.ledger.rglob("*") if path.is_file()}

    user.query(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before, result = everything(), user.harness(*command)
    assert (result.code, "upgrade harness" in result.err, everything()) == (2, True, before)

"""Migrations, on rows that the sample ledgers do not have."""

import json
import sqlite3
from contextlib import closing
from itertools import chain

import pytest

from harness.ledger import notes
from harness.ledger.journal import StepKind
from harness.ledger.schema import MIGRATIONS, migrate


@pytest.mark.parametrize(
    ("result", "kind"),
    [
        ({"command": "make test", "fault": None, "output": ""}, StepKind.CHECK),
        ({"value": 90.0}, StepKind.JUDGED_SCORE),
        ({"description": None}, StepKind.DUPLICATE_CHECK),
    ],
)
def test_a_step_of_format_2_gets_its_kind_from_its_result(result, kind):
    with closing(sqlite3.connect(":memory:")) as db:
        for statement in (*MIGRATIONS[0], *MIGRATIONS[1], "PRAGMA user_version = 2"):
            db.execute(statement)
        db.execute("INSERT INTO steps VALUES ('run', 'name', 'hash', ?, 0)", (json.dumps(result),))
        migrate(db)
        assert db.execute("SELECT kind FROM steps").fetchall() == [(kind,)]


def test_of_format_4s_notes_only_a_tasks_latest_five_stay_in_force():
    with closing(sqlite3.connect(":memory:")) as db:
        for statement in (*chain(*MIGRATIONS[:4]), "PRAGMA user_version = 4"):
            db.execute(statement)
        db.executemany("INSERT INTO notes VALUES (NULL, ?, ?)", [("b", "x"), *(("a", n) for n in "1234567")])
        migrate(db)
        assert (notes.in_force(db, "a"), notes.in_force(db, "b")) == (list("34567"), ["x"])
        notes.add(db, "a", "8")
        assert notes.in_force(db, "a") == list("45678")

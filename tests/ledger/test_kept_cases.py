"""The bounds on the cases that a task keeps."""

import sqlite3
from contextlib import closing

import pytest

from harness.ledger import kept_cases, schema, tasks


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as connection:
        schema.migrate(connection)
        yield connection


def keep(db, texts, *, is_generated=False, task="task"):
    """Keep these, and return all that the task has then."""
    kept_cases.add(db, "real", task, texts, is_generated=is_generated, candidate_id="c", scorer="s")
    return [case.text for case in kept_cases.read(db, "real", task)]


def test_the_oldest_generated_cases_go_first_and_then_the_oldest_written(db, monkeypatch):
    monkeypatch.setattr(kept_cases, "MAX_CASES", 4)
    keep(db, ["other"], task="another")
    keep(db, ["a", "b"])
    assert keep(db, ["a", "1", "2"], is_generated=True) == ["a", "b", "1", "2"]
    assert keep(db, ["3"], is_generated=True) == ["a", "b", "3", "1"]
    assert keep(db, ["c", "b", "d", "e"]) == ["c", "b", "d", "e"]
    assert keep(db, [], task="another") == ["other"]


def test_they_follow_a_task_that_moves(db):
    keep(db, ["a"])
    tasks.move(db, "task", "moved")
    assert (keep(db, []), keep(db, [], task="moved")) == ([], ["a"])


def test_bytes_are_bounded_and_one_huge_case_displaces_none(db):
    large = [f"{number:02}" + "é" * 45_000 for number in range(30)]
    assert keep(db, ["x" * 2_000_000, *large]) == large[:22]

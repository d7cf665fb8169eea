"""The falsifier is independent of every vendor that wrote part of what it judges."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.dispatch import table_text
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, FALSIFIER, envelope
from tests.support.terminal import costing, never_repairing

pytestmark = pytest.mark.slow

SAME_VENDOR = "acme/doubter"
"""A falsifier from the vendor of `ENGINEER`."""
COMBINATOR = "bolt/combinator"


def leave_a_runner_up(terminal, provider):
    """Make a run in which `ENGINEER` writes a leader, and then a runner-up that is no child of it."""
    provider.script(ENGINEER, never_repairing(costing(101, "2 * n"), costing(90)))
    terminal.run("--no-sandbox", generations=2)
    assert terminal.fates == ["not_better", "promoted"]


def run_with_another_vendor(terminal, provider, falsifier, extra=""):
    """Make a run whose engineer gains only from a runner-up."""
    terminal.routes.write_text(table_text(engineer=(BACKUP,), falsifier=falsifier, extra=extra))
    provider.script(SAME_VENDOR, envelope("survive", cases=[]))
    provider.script(
        BACKUP, lambda request: costing(60, "2 * n") if "is a runner-up" in prompt_of(request) else ABSTAIN
    )
    return terminal.run("--no-sandbox", "--patience", 12, generations=12).json


def with_combinator(provider):
    provider.script(COMBINATOR, costing(50, "2 * n"))
    return f'[routes.combinator]\nchain = ["openrouter:{COMBINATOR}"]\n'


@pytest.mark.parametrize("is_from_first_release", [False, True])
def test_the_author_of_a_parent_that_was_never_promoted_counts(terminal, provider, is_from_first_release):
    leave_a_runner_up(terminal, provider)
    if is_from_first_release:
        with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db, db:
            db.execute("DELETE FROM steps WHERE kind = 'author'")
    assert run_with_another_vendor(terminal, provider, (SAME_VENDOR, FALSIFIER))["best_score"] == 60
    assert not provider.sent_to(SAME_VENDOR)


def test_the_author_of_a_runner_up_that_is_merged_in_counts(terminal, provider):
    leave_a_runner_up(terminal, provider)
    result = run_with_another_vendor(terminal, provider, (SAME_VENDOR, FALSIFIER), with_combinator(provider))
    assert result["best_score"] == 50
    assert not provider.sent_to(SAME_VENDOR)


def test_nothing_is_built_on_a_runner_up_if_no_falsifier_could_judge_it(terminal, provider):
    leave_a_runner_up(terminal, provider)
    result = run_with_another_vendor(terminal, provider, (SAME_VENDOR,), with_combinator(provider))
    assert (result["status"], result["best_score"]) == ("completed", 90)
    assert terminal.fates[2:] == ["abstained"] * 12


def test_the_author_of_the_leader_does_not_count(terminal, provider):
    leave_a_runner_up(terminal, provider)
    terminal.routes.write_text(table_text(engineer=(BACKUP,), falsifier=(SAME_VENDOR,)))
    provider.script(SAME_VENDOR, envelope("survive", cases=[]))
    provider.script(BACKUP, costing(80))
    assert terminal.run("--no-sandbox").json["best_score"] == 80

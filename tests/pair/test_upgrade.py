"""Resuming a run whose checks were stored in ledger format 1.

That release excused any check that failed before the change. Its runs must be sent the same prompts as
then, or they would pay again for answers that they already have.
"""

import sqlite3
from contextlib import closing

import pytest

from tests.pair.helpers import ADDS_A_FILE, BREAKS_SUM, implement, prompts_to, script_roles
from tests.support.pairing import CHECK, everything_in, judged

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]

REASON = "must pass all the same"


def resume_from_format_1(terminal, *checks):
    """Run one round, take from its stored checks the fields that format 1 lacked, and run a second."""
    implement(terminal, *(f"--check={check}" for check in checks), "--rounds", 1)
    with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db, db:
        db.execute("UPDATE steps SET result = json_remove(result, '$.tests', '$.lacks') WHERE kind = 'check'")
    return terminal.harness("jobs", "resume", "--rounds", 2, "--json", cwd=terminal.project).json


def test_a_round_that_was_excused_still_goes_to_review(terminal, provider):
    script_roles(provider, implementation_reviewer=[judged("Litter.")])
    resume_from_format_1(terminal, "false")
    _, second_prompt = prompts_to(provider, "implementer")
    assert "Litter." in second_prompt
    assert REASON not in second_prompt


def test_a_round_that_was_sent_back_keeps_its_wording(terminal, provider):
    script_roles(provider, implementer=[BREAKS_SUM, ADDS_A_FILE])
    resume_from_format_1(terminal, "false", CHECK)
    _, second_prompt = prompts_to(provider, "implementer")
    assert REASON not in second_prompt
    assert prompts_to(provider, "implementation-reviewer") == []


def test_an_accepted_change_is_not_applied_while_the_check_fails(terminal, provider):
    before = everything_in(terminal)
    result = resume_from_format_1(terminal, "false")
    assert len(prompts_to(provider, "implementation-reviewer")) == 1
    assert REASON in prompts_to(provider, "implementer")[1]
    assert result["verdict"] == "fails_a_check"
    assert everything_in(terminal) == before

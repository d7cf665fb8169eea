"""Reviewing the user's own change."""

import re

import pytest

from tests.pair.helpers import APPROVES_CODE, prompts_to, run_pair, script_roles
from tests.support.pairing import (
    git,
)
from tests.support.provider import KEY, envelope

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]

FINDING = {
    "severity": "high",
    "file": "sum.py",
    "line_start": 1,
    "line_end": 2,
    "confidence": 0.5,
    "problem": "It overflows.",
    "recommendation": "Widen it.",
}


def test_a_review_of_the_working_tree_covers_edits_and_new_files(terminal, provider):
    script_roles(provider, code_reviewer=[envelope("needs_attention", findings=[FINDING], next_steps=[])])
    page = terminal.harness("review", "--routes", terminal.routes, cwd=terminal.project).out
    assert re.search(r"(?s)needs attention.*sum.py:1-2 +It overflows.*acme/code-reviewer +afresh", page)
    assert re.search(r"(?s)\+# my own note.*\+unfinished draft.txt", prompts_to(provider, "code-reviewer")[0])


def test_a_review_of_committed_work_needs_the_base_of_its_branch(terminal, provider):
    script_roles(provider, adversarial_reviewer=[APPROVES_CODE])
    git(terminal, "checkout", "-b", "topic")
    git(terminal, "add", "draft.txt")
    git(terminal, "commit", "-m", "Second")
    assert "nothing to review" in run_pair(terminal, "review").err
    result = run_pair(terminal, "review", "--base", "main", "--adversarial").json
    assert result["changed"] == ["draft.txt", "sum.py"]


def test_a_review_says_what_it_was_not_shown(terminal, provider):
    script_roles(provider, code_reviewer=[APPROVES_CODE])
    (terminal.project / "old.txt").write_text(KEY)
    assert run_pair(terminal, "review").json["not_reviewed"] == ["old.txt", ".env"]
    assert KEY not in str(provider.requests)

"""`harness prune` deletes old prompts and replies, and nothing else."""

import pytest

from tests.support.provider import ENGINEER
from tests.support.terminal import costing

pytestmark = pytest.mark.slow


def test_pruning_deletes_old_prompts_and_leaves_the_report(terminal, provider):
    provider.script(ENGINEER, costing(90))
    terminal.run("--no-sandbox")
    report_before = terminal.harness("report", "--json").json

    assert terminal.harness("prune", "--before", "6m").code == 2
    assert terminal.harness("prune", "--before", "2999-01-01").code == 2
    assert "of 0 requests" in terminal.harness("prune", "--before", "1d").out
    assert "of 0 requests" not in terminal.harness("prune", "--before", "0s").out

    assert terminal.harness("report", "--json").json == report_before
    assert b"You are the engineer" not in (terminal.ledger / "ledger.db").read_bytes()
    assert "have been pruned" in terminal.harness("show", 1).out

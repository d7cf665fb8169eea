"""Which ledger a report reads, and which of its runs."""

import pytest

from tests.support.provider import ENGINEER, envelope
from tests.support.terminal import costing

pytestmark = pytest.mark.slow


def test_with_no_runs_there_is_a_message_and_no_new_ledger(terminal):
    result = terminal.harness("report", "--format", "json")
    assert result.code == 2
    assert not terminal.ledger.exists()
    assert "no runs yet" in result.json["error"]


def test_changing_folder_inside_a_workspace_keeps_its_ledger(terminal, provider):
    del terminal.environment["HARNESS_LEDGER"]
    for name in ("routes", "ledger"):
        (terminal.home / name).mkdir()
    provider.script(ENGINEER, envelope("abstain"))
    run_id = terminal.run().json["run_id"]
    assert run_id in terminal.harness("report", cwd=terminal.task).out
    assert (terminal.ledger / "runs" / run_id).is_dir()


def test_a_campaign_compares_no_scores_across_a_change_of_scorer(terminal, provider):
    provider.script(ENGINEER, costing(80), costing(70))
    terminal.run("--no-sandbox")
    terminal.change("score.py", 'result["cost"]', 'result["cost"] * 10')
    terminal.run("--no-sandbox")
    report = terminal.harness("report", "--task", terminal.task).out
    assert "800 -> 700" in report
    assert "the scorer or program changed" in report


def test_the_report_of_all_runs_lists_rehearsals_and_runs_that_spent_nothing(terminal):
    run_ids = [
        terminal.run("--no-sandbox", budget=0.0001).json["run_id"],
        terminal.run("--no-sandbox", "--rehearse").json["run_id"],
    ]
    listed = terminal.harness("report", "--all").out.partition("The latest runs")[2]
    assert [word for word in listed.split() if word in run_ids] == run_ids[::-1]

"""What a run tells the user, and what the user tells a run."""

import json

import pytest

from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, KEY, Raw, Says
from tests.support.terminal import costing

pytestmark = pytest.mark.slow


def test_a_webhook_and_a_command_hear_of_a_new_best_and_of_the_budget(terminal, provider):
    provider.pages["/hook"] = Raw(200)
    provider.script(ENGINEER, costing(50), Says(ABSTAIN, output_tokens=1000))
    terminal.environment["HARNESS_NOTIFY_URL"] = f"{provider.origin}/hook"
    terminal.environment["HARNESS_NOTIFY_COMMAND"] = "sh -c 'cat >> heard; env > seen'"
    assert terminal.run("--no-sandbox", generations=100, budget="0.08").code == 3
    heard = [json.loads(line) for line in (terminal.home / "heard").read_text().splitlines()]
    for notices in (heard, provider.others):
        assert [notice["event"] for notice in notices] == ["new_best", "budget_reached"]
    assert "100 -> 50" in provider.others[0]["text"]
    assert KEY not in (terminal.home / "seen").read_text()


def test_a_failed_notice_does_no_harm_and_keeps_its_address_secret(terminal, provider, dead_url):
    provider.script(ENGINEER, costing(50))
    terminal.environment |= {"HARNESS_NOTIFY_URL": f"{dead_url}/T0-secret", "HARNESS_NOTIFY_COMMAND": "false"}
    result = terminal.run("--no-sandbox")
    assert result.code == 0
    assert result.json["best_score"] == 50
    assert result.err.count("a notice was not sent") == 2
    assert "T0-secret" not in result.err


def test_a_note_reaches_the_next_briefs_of_a_live_run(terminal, provider, held):
    process = terminal.start_run("--no-sandbox", generations=2)
    assert held.arrived.wait(60)
    assert terminal.harness("steer", "Try a lookup table.").code == 0
    held.release.set()
    terminal.finish(process)
    assert ["Try a lookup table." in prompt_of(request) for request in provider.requests] == [False, True]
    assert "no notes" in terminal.harness("steer", "--clear").out

"""Carrying on a stopped run with `harness resume`. tests/crashes also kills runs at every write."""

import shutil
import threading
from decimal import Decimal

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, HeldReply, Raw, Says, envelope
from tests.support.terminal import costing, one_better, wait_until

pytestmark = pytest.mark.slow


def test_after_a_kill_only_the_call_in_flight_is_paid_for_again(terminal, provider):
    provider.script(ENGINEER, one_better)
    reviewer = HeldReply(envelope("approve"))
    provider.script(REVIEWER, reviewer)
    with terminal.start_run(generations=2) as process:
        assert reviewer.arrived.wait(60)
        process.kill()
    reviewer.release.set()
    shutil.rmtree(terminal.task)
    result = terminal.resume().json
    assert result["status"] == "completed"
    assert result["best_score"] == 98
    assert result["candidates"] == 2
    assert len(provider.sent_to(ENGINEER)) == 2
    assert len(provider.sent_to(FALSIFIER)) == 2
    assert len(provider.sent_to(REVIEWER)) == 3
    assert terminal.query("SELECT count(*) FROM settlements WHERE basis = 'assumed'") == [(1,)]
    assert Decimal(result["spent_usd"]) > provider.bill


def test_a_request_that_a_kill_cuts_off_keeps_its_id(terminal, provider):
    go_on = threading.Event()
    provider.script(ENGINEER, Says(ABSTAIN, pause=go_on), ABSTAIN)
    with terminal.start_run() as process:
        wait_until(lambda: provider.requests and terminal.query("SELECT * FROM generations"))
        process.kill()
    go_on.set()
    terminal.resume()
    assert terminal.query("SELECT generation_id FROM settlements WHERE basis = 'assumed'") == [("gen-1",)]


def test_the_budget_is_not_refilled_unless_it_is_raised(terminal, provider):
    provider.script(ENGINEER, Says(ABSTAIN, output_tokens=1000))
    first = terminal.run("--no-sandbox", generations=8, budget="0.08").json
    again = terminal.resume().json
    assert again["status"] == "budget_exhausted"
    assert again["spent_usd"] == first["spent_usd"]
    assert terminal.resume("--budget", "0.001").code == 2
    raised = terminal.resume("--budget", 1).json
    assert raised["run_id"] == first["run_id"]
    assert raised["status"] == "completed"
    assert raised["budget_usd"] == "1"
    assert len(provider.requests) == 8
    assert Decimal(raised["spent_usd"]) == provider.bill


def test_after_an_exhausted_chain_the_next_step_is_run_and_a_changed_scorer_measures_again(
    terminal, provider
):
    provider.script(ENGINEER, costing(50), costing(40))
    provider.script(REVIEWER, envelope("approve"), Raw(401), envelope("approve"))
    stopped = terminal.run("--no-sandbox", generations=2)
    assert stopped.code == 4
    assert stopped.json["best_score"] == 50
    terminal.change("score.py", 'result["cost"]', 'result["cost"] * 10')
    result = terminal.resume().json
    assert result["baseline_score"] == 1000
    assert result["best_score"] == 400
    assert result["promoted"] == 2
    assert len(provider.sent_to(ENGINEER)) == 2


def test_a_leader_that_the_changed_scorer_refuses_is_revoked(terminal, provider):
    provider.script(ENGINEER, costing(50), Raw(401), ABSTAIN)
    assert terminal.run("--no-sandbox", generations=2).code == 4
    terminal.change("score.py", "valid = ", 'valid = result["cost"] > 60 and ')
    assert terminal.resume().json["best_score"] == 100
    assert terminal.fates[0] == "revoked"

"""A run through outages and refusals, as its user sees it."""

import os
import pty
import signal

import pytest

from tests.support.dispatch import table_text
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, Raw, Says, envelope
from tests.support.terminal import costing, read_to_the_end, wait_until

pytestmark = pytest.mark.slow

LONG_OUTAGE = Raw(429, headers={"retry-after": 3000})
REFUSAL = Says("", finish="content_filter")


def start_waiting_for_the_reviewer(terminal, provider):
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, LONG_OUTAGE)
    process = terminal.start_run("--no-sandbox")
    wait_until(lambda: provider.sent_to(REVIEWER) and terminal.query("SELECT 1 FROM waits"))
    return process


def test_a_gain_outlasts_its_reviewers_outage_and_the_user_is_told(terminal, provider):
    provider.pages["/hook"] = Raw(200)
    terminal.environment["HARNESS_NOTIFY_URL"] = f"{provider.origin}/hook"
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, Raw(503), Raw(503), envelope("approve"))
    result = terminal.run("--no-sandbox")

    assert result.json["best_score"] == 50
    assert len(provider.sent_to(ENGINEER)) == 1
    assert "warning: waiting role=reviewer since=" in result.err
    assert "done waiting role=reviewer outcome=recovered" in result.err
    assert sorted(notice["event"] for notice in provider.others) == ["new_best", "wait_ended", "waiting"]
    assert "the reviewer has had no working link since" in provider.others[0]["text"]
    [wait] = terminal.harness("report", "--json").json["waits"]
    assert wait["outcome"] == "recovered"
    assert "HTTP 503" in wait["cause"]


def test_a_report_tells_of_a_wait_and_a_stop_ends_it(terminal, provider):
    process = start_waiting_for_the_reviewer(terminal, provider)
    report = " ".join(terminal.harness("report").out.split())
    assert "Waiting: the reviewer has had no working link since" in report
    assert "the run waits for one until" in report

    assert terminal.harness("stop").code == 0
    assert terminal.finish(process).code == 130
    assert "Waiting:" not in terminal.harness("report").out

    provider.script(REVIEWER, envelope("approve"))
    assert terminal.resume().json["best_score"] == 50
    assert len(provider.sent_to(FALSIFIER)) == 1


def test_a_run_that_is_killed_in_a_wait_leaves_none_open(terminal, provider):
    process = start_waiting_for_the_reviewer(terminal, provider)
    process.kill()
    terminal.finish(process)
    assert "Waiting:" not in terminal.harness("report").out

    provider.script(REVIEWER, envelope("approve"))
    assert terminal.resume().json["best_score"] == 50
    assert terminal.query("SELECT outcome FROM waits") == [("stopped",)]


def test_the_panel_shows_a_wait(terminal, provider):
    provider.script(ENGINEER, LONG_OUTAGE)
    terminal.environment |= {"TERM": "xterm", "COLUMNS": "120"}
    screen, tty = pty.openpty()
    arguments = ("run", terminal.task, "--routes", terminal.routes, "--budget", 5, "--no-sandbox")
    process = terminal.start(*arguments, stdout=tty, stderr=tty)
    os.close(tty)
    shown = bytearray()
    wait_until(lambda: shown.extend(os.read(screen, 65536)) or b"for the engineer, since" in shown)
    process.send_signal(signal.SIGTERM)
    read_to_the_end(screen)
    assert process.wait() == 130


def test_a_run_fails_closed_when_its_wait_is_up_and_keeps_the_candidate(terminal, provider):
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, LONG_OUTAGE)
    result = terminal.run("--no-sandbox", "--wait", 0.01)
    assert result.code == 4
    assert "no link of the reviewer chain has worked for 0.01 min" in result.json["error"]
    assert terminal.fates == ["unfinished"]


@pytest.mark.parametrize("refusal", [REFUSAL, Raw(400), Raw(413), Raw(422)])
def test_a_refusal_loses_only_that_candidate(terminal, provider, refusal):
    provider.script(ENGINEER, costing(60), costing(50))
    provider.script(REVIEWER, refusal, envelope("approve"))
    assert terminal.run("--no-sandbox", generations=2).code == 0
    assert terminal.fates == ["refused", "promoted"]


def test_five_refusals_in_a_row_stop_the_run(terminal, provider):
    provider.script(ENGINEER, REFUSAL)
    result = terminal.run("--no-sandbox", generations=20)
    assert result.code == 4
    assert "5 candidates in a row" in result.json["error"]
    assert len(provider.requests) == 5


def test_optional_roles_that_fail_are_passed_over(terminal, provider):
    roles = ("analyst", "tuner")
    terminal.routes.write_text(
        table_text(extra="".join(f'[routes.{role}]\nchain = ["openrouter:acme/{role}"]\n' for role in roles))
    )
    provider.script("acme/analyst", Raw(400))
    provider.script("acme/tuner", LONG_OUTAGE)
    provider.script(ENGINEER, ABSTAIN)
    assert terminal.run("--no-sandbox", generations=5).code == 0
    assert terminal.fates.count("passed_over") == 1
    passed_over = terminal.query("SELECT DISTINCT role FROM failures WHERE kind = 'passed_over' ORDER BY 1")
    assert passed_over == [("analyst",), ("tuner",)]
    assert not terminal.query("SELECT 1 FROM waits")

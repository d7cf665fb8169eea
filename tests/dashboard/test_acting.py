"""Steering, approving, denying and stopping from the dashboard, and who may not."""

import httpx
import pytest

from tests.research.evaluation.test_costly_steps import add_costly_step, costly_step_log
from tests.support.dashboard import dashboard_client, words_of
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, KEY, HeldReply, Raw
from tests.support.terminal import costing, wait_until

pytestmark = pytest.mark.slow


def pending_request(terminal):
    return wait_until(lambda: terminal.query("SELECT id FROM approvals WHERE state = 'pending'"))[0][0]


def test_each_action_does_what_its_command_does(terminal, provider):
    add_costly_step(terminal)
    second, last = HeldReply(costing(40)), HeldReply()
    provider.script(ENGINEER, costing(50), second, last)
    process = terminal.start_run("--no-sandbox", generations=9)
    assert second.arrived.wait(60)
    [(run,)] = terminal.query("SELECT id FROM runs")
    task = str(terminal.task)

    with dashboard_client(terminal) as client:
        for address in ("/", "/runs", "/money", "/show/1", "/none"):
            assert f"Approve gpu on {run}-1.1 , for $2.50?" in words_of(client.get(address))
        denied = pending_request(terminal)
        assert client.post("/answer", json={"request": denied, "decision": "denied"}).status_code == 200
        again = client.post("/answer", json={"request": denied, "decision": "approved"})
        assert "can no longer be answered" in again.json()["message"]

        assert (
            "OPENROUTER_API_KEY" in client.post("/steer", json={"task": task, "note": KEY}).json()["message"]
        )
        assert client.post("/steer", json={"task": "/other", "note": "x"}).status_code == 409
        assert (
            client.post("/steer", json={"task": task, "note": "Try <b>odd</b> numbers."}).status_code == 200
        )
        assert "Try <b>odd</b> numbers." in words_of(client.get("/"))
        second.release.set()
        assert last.arrived.wait(60)
        assert "Try <b>odd</b> numbers." in prompt_of(provider.sent_to(ENGINEER)[-1])
        client.post("/steer", json={"task": task, "clear": True})
        assert "no notes" in terminal.harness("steer").out

        client.post("/answer", json={"request": pending_request(terminal), "decision": "approved"})
        wait_until(lambda: "promoted" in terminal.fates)
        assert costly_step_log(terminal) == ["COST = 40"]

        assert "once its calls in flight finish" in client.post("/stop", json={"run": run}).json()["message"]
        assert "It is stopping" in words_of(client.get("/"))
        assert "already stopping" in client.post("/stop", json={"run": run}).json()["message"]
        assert "at once" in client.post("/stop", json={"run": run, "at_once": True}).json()["message"]
        assert terminal.finish(process).code == 130
    last.release.set()


def test_a_run_that_a_signal_is_stopping_says_so_and_keeps_its_call(terminal, held):
    process = terminal.start_run("--no-sandbox", generations=9)
    assert held.arrived.wait(60)
    process.terminate()
    with dashboard_client(terminal) as client:
        wait_until(lambda: "It is stopping" in words_of(client.get("/")))
        assert 'name="at_once"' in client.get("/").text
    held.release.set()
    assert terminal.finish(process).code == 130
    assert terminal.query("SELECT DISTINCT basis FROM attempts") == [("billed",)]


def test_a_stop_ends_a_run_with_an_open_approval_an_outage_and_no_terminal(terminal, provider):
    add_costly_step(terminal)
    provider.script(ENGINEER, costing(50), Raw(402, {"error": {"message": "Out of credit."}}))
    process = terminal.start_run("--no-sandbox", generations=9)
    wait_until(lambda: len(provider.sent_to(ENGINEER)) > 1 and terminal.query("SELECT 1 FROM waits"))
    assert pending_request(terminal)
    process.stdout.close()
    process.stderr.close()
    assert terminal.harness("stop").code == 0
    process.wait(60)
    assert terminal.query("SELECT status FROM runs") == [("interrupted",)]


def test_only_the_dashboards_own_page_can_act(campaign):
    note = {"task": str(campaign.task), "note": "planted"}
    with dashboard_client(campaign) as client, dashboard_client(campaign, "--public") as public:
        address = client.base_url.join("/steer")
        token = client.headers["authorization"].split()[1]
        assert httpx.post(address, json=note).status_code == 403
        assert httpx.post(address, params={"token": token}, json=note).status_code == 403
        for origin in ("http://other.test", "http://127.0.0.1:1", "null"):
            assert client.post("/steer", json=note, headers={"origin": origin}).status_code == 403
        assert "access-control-allow-origin" not in client.options("/steer").headers
        assert client.get("/steer", params=note).status_code == 404
        assert client.post("/steer", content=b"[").status_code == 400
        assert client.post("/steer", json=note | {"note": "x" * 70_000}).status_code == 413
        assert client.post("/stop", json={"run": ""}).status_code == 409
        assert public.post("/steer", json=note).status_code == 405
    assert campaign.query("SELECT * FROM notes") == []

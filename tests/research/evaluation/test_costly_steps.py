"""Costly steps, and the approval gate."""

import time
from decimal import Decimal

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, HeldReply
from tests.support.terminal import TASK, costing, wait_until

pytestmark = pytest.mark.slow

COSTLY_SCRIPT = """\
import json, os
open({log!r}, "a").write(open(os.environ["HARNESS_CANDIDATE"] + "/program.py").readlines()[1])
print(json.dumps(dict(valid={valid}, score=1, feedback=os.environ.get("GPU_TOKEN"))))
"""


def add_costly_step(terminal, settings="approval = true", valid=True):
    """Give the task a costly step, which logs the cost of each candidate that it runs on."""
    step = (
        f'[costly.gpu]\ncommand = ["python", "-S", "bench.py"]\nprice_usd = 2.5\nsandbox = false\n{settings}'
    )
    (terminal.task / "task.toml").write_text(TASK + step)
    (terminal.task / "bench.py").write_text(
        COSTLY_SCRIPT.format(log=str(terminal.home / "benched"), valid=valid)
    )
    (terminal.home / "benched").touch()


def costly_step_log(terminal):
    return (terminal.home / "benched").read_text().splitlines()


def open_requests(terminal):
    return terminal.harness("approve", "--json").json["approvals"]


@pytest.fixture(autouse=True)
def _engineer_makes_one_gain(provider):
    provider.script(ENGINEER, costing(50), ABSTAIN)


def test_the_run_works_on_then_waits_and_the_price_goes_through_the_gate(terminal, provider):
    add_costly_step(terminal)
    result = terminal.run("--no-sandbox", generations=3)
    assert result.code == 5
    assert result.json["status"] == "awaiting_approval"
    assert result.json["candidates"] == 3
    [request] = open_requests(terminal)
    assert request["price_usd"] == "2.5"
    assert "100 -> 50" in request["reason"]
    assert costly_step_log(terminal) == []
    assert terminal.harness("approve", request["id"]).code == 0
    assert terminal.resume("--budget", 2).code == 3
    assert costly_step_log(terminal) == []
    result = terminal.resume("--budget", 3).json
    assert result["best_score"] == 50
    assert costly_step_log(terminal) == ["COST = 50"]
    assert len(provider.requests) == 5
    assert Decimal(result["spent_usd"]) == provider.bill + Decimal("2.5")


@pytest.mark.parametrize(("answer", "expiry"), [("deny", ""), ("none", "approval_hours = 0.0005")])
def test_a_request_that_is_denied_or_expires_runs_nothing(terminal, answer, expiry):
    add_costly_step(terminal, f"approval = true\n{expiry}")
    terminal.run("--no-sandbox")
    [(request,)] = terminal.query("SELECT id FROM approvals")
    if answer == "deny":
        terminal.harness("deny", request)
    else:
        time.sleep(1.8)
    assert terminal.harness("approve", request).code == 2
    assert terminal.resume().json["best_score"] == 100
    assert terminal.fates == ["denied"]
    assert costly_step_log(terminal) == []


@pytest.mark.parametrize(
    "change", [("task.toml", '"bench.py"', '"bench.py", "-a"'), ("bench.py", "os\n", "os, re\n")]
)
def test_an_approval_does_not_cover_a_changed_command_and_no_judge_is_paid_again(terminal, provider, change):
    add_costly_step(terminal)
    terminal.run("--no-sandbox")
    terminal.harness("approve", open_requests(terminal)[0]["id"])
    terminal.change(*change)
    assert terminal.resume().code == 5
    assert costly_step_log(terminal) == []
    assert len(provider.requests) == 3


def test_a_denial_brings_back_the_best_that_waited_behind_it(terminal, provider):
    add_costly_step(terminal)
    provider.script(ENGINEER, costing(50), costing(90), costing(80))
    terminal.run("--no-sandbox", generations=3)
    assert len(provider.requests) == 5
    terminal.harness("deny", open_requests(terminal)[0]["id"])
    terminal.resume()
    terminal.harness("approve", open_requests(terminal)[0]["id"])
    assert terminal.resume().json["best_score"] == 80
    assert terminal.fates == ["denied", "superseded", "promoted"]


def test_a_step_that_gives_no_result_may_clean_up_and_is_not_paid_for_twice_by_a_schedule(terminal, provider):
    add_costly_step(terminal, "timeout_seconds = 1")
    cleans_up = f"lambda *_: open({str(terminal.home / 'clean')!r}, 'w')"
    (terminal.task / "bench.py").write_text(f"import signal\nsignal.signal(15, {cleans_up})\nsignal.pause()")
    assert terminal.harness(*terminal.schedule("run", "--no-sandbox", every="0.01s")).code == 4
    assert terminal.spent - provider.bill == Decimal("2.5")
    assert terminal.fates == ["unfinished"]
    assert (terminal.home / "clean").exists()


def test_a_live_run_takes_the_answer_and_asks_again_for_the_next_candidate(terminal, provider):
    add_costly_step(terminal)
    second = HeldReply(costing(40))
    provider.script(ENGINEER, costing(50), second)
    process = terminal.start_run("--no-sandbox", generations=2)
    assert second.arrived.wait(60)
    terminal.harness("approve", open_requests(terminal)[0]["id"])
    wait_until(lambda: "promoted" in terminal.fates)
    second.release.set()
    assert terminal.finish(process).code == 5
    assert costly_step_log(terminal) == ["COST = 50"]


def test_a_step_that_fails_is_paid_for_and_promotes_nothing(terminal, provider):
    add_costly_step(terminal, 'pass_env = ["GPU_TOKEN"]', valid=False)
    assert "GPU_TOKEN, which is not set" in terminal.run().err
    terminal.environment["GPU_TOKEN"] = "a-secret-token"
    assert terminal.run().json["best_score"] == 100
    assert terminal.spent == provider.bill + Decimal("2.5")
    assert terminal.query("SELECT status, detail FROM candidates WHERE lane") == [
        ("unconfirmed", "gpu: [GPU_TOKEN]")
    ]

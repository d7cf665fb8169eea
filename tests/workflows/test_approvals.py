"""Costly steps, and the approval gate."""

import time
from decimal import Decimal

import pytest

from tests.provider import ABSTAIN, ENGINEER, HeldReply
from tests.user import TASK, costing, wait_until

BENCH = """\
import json, os
open({log!r}, "a").write(open(os.environ["HARNESS_CANDIDATE"] + "/program.py").readlines()[1])
print(json.dumps(dict(valid={valid}, score=1, feedback=os.environ.get("GPU_TOKEN"))))
"""


def declare(user, settings="approval = true", valid=True):
    step = (
        f'[costly.gpu]\ncommand = ["python", "-S", "bench.py"]\nprice_usd = 2.5\nsandbox = false\n{settings}'
    )
    (user.task / "task.toml").write_text(TASK + step)
    (user.task / "bench.py").write_text(BENCH.format(log=str(user.home / "benched"), valid=valid))
    (user.home / "benched").touch()


def benched(user):
    return (user.home / "benched").read_text().splitlines()


def waiting(user):
    return user.harness("approve", "--json").json["approvals"]


@pytest.fixture(autouse=True)
def _a_gain(provider):
    provider.script(ENGINEER, costing(50), ABSTAIN)


def test_the_run_works_on_then_waits_and_the_price_goes_through_the_gate(user, provider):
    declare(user)
    result = user.run("--no-sandbox", generations=3)
    assert (result.code, result.json["status"], result.json["candidates"]) == (5, "awaiting_approval", 3)
    [request] = waiting(user)
    assert (request["price_usd"], "100 -> 50" in request["reason"], benched(user)) == ("2.5", True, [])
    assert user.harness("approve", request["id"]).code == 0
    assert (user.resume("--budget", 2).code, benched(user)) == (3, [])
    result = user.resume("--budget", 3).json
    assert (result["best_score"], benched(user), len(provider.requests)) == (50, ["COST = 50"], 5)
    assert Decimal(result["spent_usd"]) == provider.bill + Decimal("2.5")


@pytest.mark.parametrize("answer", ["deny", "none"])
def test_no_and_no_answer_run_nothing(user, answer):
    declare(user, "approval = true\n" + "approval_hours = 0.0005" * (answer == "none"))
    user.run("--no-sandbox")
    [(request,)] = user.query("SELECT id FROM approvals")
    user.harness("deny", request) if answer == "deny" else time.sleep(1.8)
    assert user.harness("approve", request).code == 2
    assert (user.resume().json["best_score"], user.fates, benched(user)) == (100, ["denied"], [])


@pytest.mark.parametrize(
    "change", [("task.toml", '"bench.py"', '"bench.py", "-a"'), ("bench.py", "os\n", "os, re\n")]
)
def test_an_approval_does_not_cover_a_changed_command_and_no_judge_is_paid_again(user, provider, change):
    declare(user)
    user.run("--no-sandbox")
    user.harness("approve", waiting(user)[0]["id"])
    user.change(*change)
    assert (user.resume().code, benched(user)) == (5, [])
    assert len(provider.requests) == 3


def test_a_denial_brings_back_the_best_that_waited_behind_it(user, provider):
    declare(user)
    provider.script(ENGINEER, costing(50), costing(90), costing(80))
    user.run("--no-sandbox", generations=3)
    assert len(provider.requests) == 5
    user.harness("deny", waiting(user)[0]["id"])
    user.resume()
    user.harness("approve", waiting(user)[0]["id"])
    assert (user.resume().json["best_score"], user.fates) == (80, ["denied", "superseded", "promoted"])


def test_a_step_that_gives_no_result_may_clean_up_and_is_not_paid_for_twice_by_a_schedule(user, provider):
    declare(user, "timeout_seconds = 1")
    cleans_up = f"lambda *_: open({str(user.home / 'clean')!r}, 'w')"
    (user.task / "bench.py").write_text(f"import signal\nsignal.signal(15, {cleans_up})\nsignal.pause()")
    assert user.harness(*user.schedule("run", "--no-sandbox", every="0.01s")).code == 4
    assert (user.spent - provider.bill, user.fates) == (Decimal("2.5"), ["unfinished"])
    assert (user.home / "clean").exists()


def test_a_live_run_takes_the_answer_and_asks_again_for_the_next_candidate(user, provider):
    declare(user)
    provider.script(ENGINEER, costing(50), second := HeldReply(costing(40)))
    process = user.start_run("--no-sandbox", generations=2)
    assert second.arrived.wait(60)
    user.harness("approve", waiting(user)[0]["id"])
    wait_until(lambda: "promoted" in user.fates)
    second.release.set()
    assert (user.finish(process).code, benched(user)) == (5, ["COST = 50"])


def test_a_step_that_fails_is_paid_for_and_promotes_nothing(user, provider):
    declare(user, 'pass_env = ["GPU_TOKEN"]', valid=False)
    assert "GPU_TOKEN, which is not set" in user.run().err
    user.environment["GPU_TOKEN"] = "a-secret-token"
    assert (user.run().json["best_score"], user.spent) == (100, provider.bill + Decimal("2.5"))
    assert user.query("SELECT status, detail FROM candidates WHERE lane") == [
        ("unconfirmed", "gpu: [GPU_TOKEN]")
    ]

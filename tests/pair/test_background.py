"""Running commands as background jobs."""

import os
import time
from decimal import Decimal

import pytest

from tests.pair.helpers import (
    ADDS_A_FILE,
    APPROVES_CODE,
    BREAKS_SUM,
    entrant_flags,
    implement,
    prompts_to,
    run_pair,
    script_roles,
)
from tests.support.pairing import (
    differences,
    everything_in,
    judged,
)
from tests.support.provider import HeldReply, envelope
from tests.support.terminal import processes_with, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


def backdate(path, seconds):
    moment = time.time() - seconds
    os.utime(path, (moment, moment))


def job_status(terminal, *extra):
    return terminal.harness("jobs", "status", "--json", *extra).json["jobs"][0]


def test_a_job_is_waited_on_and_one_that_cannot_start_says_so_at_once(terminal, provider):
    terminal.routes.write_text('[routes.cheap]\nchain = ["openrouter:acme/cheap"]')
    held = HeldReply("The answer.")
    script_roles(provider, cheap=[held])
    job = terminal.delegate("cheap", "Hi.", "--background").json["job_id"]
    assert held.arrived.wait(60)
    assert job_status(terminal)["state"] == "running"
    assert job_status(terminal)["phase"] == "cheap"
    assert terminal.harness("jobs", "result").code == 75
    backdate(terminal.ledger / "runs" / job / "job.json", seconds=9000)
    assert job_status(terminal)["state"] == "running"
    backdate(terminal.ledger / "runs" / job / "progress", seconds=601)
    assert job_status(terminal)["state"] == "stalled"
    held.release.set()
    assert job_status(terminal, job, "--wait")["state"] == "completed"
    assert terminal.harness("jobs", "result", job).json["text"] == "The answer."
    assert terminal.delegate("chaep", "Hi.", "--background").code == 2


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("plan", "approve"), ("quick", "acceptable"), ("review", "approve"), ("tournament", "ranked")],
)
def test_the_other_workflows_are_jobs_too(terminal, provider, command, verdict):
    ranking = [{"label": label, "reason": "So."} for label in "AB"]
    script_roles(
        provider,
        first=[ADDS_A_FILE],
        second=[BREAKS_SUM],
        tournament_reviewer=[envelope("rank", ranking=ranking)],
    )
    script_roles(provider, code_reviewer=[APPROVES_CODE])
    arguments = {
        "plan": ["Subtract."],
        "quick": ["Subtract."],
        "review": [],
        "tournament": ["--plan", terminal.home / "plan.md", *entrant_flags("first", "second")],
    }
    job = run_pair(terminal, command, *arguments[command], "--background").json["job_id"]
    assert job_status(terminal, job, "--wait")["state"] == "completed"
    result = terminal.harness("jobs", "result", job).json
    assert result["verdict"] == verdict
    assert Decimal(result["spent_usd"]) == provider.bill


@pytest.mark.parametrize("end", ["cancel", "kill"])
def test_a_job_that_is_cancelled_or_killed_is_resumed_without_paying_twice(terminal, provider, end):
    held = HeldReply(judged())
    script_roles(provider, implementation_reviewer=[held])
    before = everything_in(terminal)
    job = implement(terminal, "--background").json["job_id"]
    assert held.arrived.wait(60)
    if end == "cancel":
        terminal.harness("jobs", "cancel", job)
    else:
        for process in processes_with(str(terminal.home / "plan.md")):
            process.kill()
    wait_until(lambda: job_status(terminal)["state"] == "interrupted")
    assert everything_in(terminal) == before
    held.release.set()
    assert terminal.harness("implement", "--resume", "--background", cwd=terminal.project).out.strip() == job
    assert terminal.harness("jobs", "status", "--wait").code == 0
    assert differences(before, everything_in(terminal)) == ["new/sub.py"]
    assert len(prompts_to(provider, "implementer")) == 1
    assert terminal.spent > provider.bill

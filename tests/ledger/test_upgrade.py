"""Work that the first release's own code left unfinished, by a kill, is carried on by this one."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.dispatch import table_text
from tests.support.pairing import a_plan, implemented, judged, make_repository, plan_review
from tests.support.provider import ENGINEER, REVIEWER, HeldReply, envelope
from tests.support.terminal import TASK, costing, one_better, processes_with, wait_until, write_task

pytestmark = pytest.mark.slow

RELEASE = "cebece5"
PAIR_REPLIES = {
    "planner": a_plan(),
    "plan-reviewer": plan_review(),
    "implementer": implemented(("new.py", "", "x = 1\n")),
    "implementation-reviewer": judged(),
}


@pytest.fixture
def release(tmp_path):
    """A folder with that release's source, from this repository's history."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history does not reach {RELEASE}")
    (tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path / "release", check=True)
    return tmp_path / "release"


def test_a_killed_run_a_schedule_and_a_killed_pair_job_carry_on(terminal, provider, release):
    def models_asked_since(count):
        return [request["model"] for request in provider.requests[count:]]

    routes = "".join(f'[routes.{role}]\nchain = ["openrouter:acme/{role}"]\n' for role in PAIR_REPLIES)
    terminal.routes.write_text(table_text(extra=routes))
    for role, reply in PAIR_REPLIES.items():
        provider.script(f"acme/{role}", reply)
    make_repository(terminal)
    terminal.write_keys()
    terminal.environment["PYTHONPATH"] = str(release)

    settings = {"task.toml": TASK.replace("confirm_seconds = 0.001\n", "")}  # which that release lacks
    killed_task = write_task(terminal.task, **settings)
    terminal.task = write_task(terminal.home / "scheduled", **settings)
    provider.script(ENGINEER, one_better)
    schedule = terminal.schedule("run", "--ticks", 1, "--env-file", terminal.home / ".env")
    assert terminal.harness(*schedule).code == 0

    terminal.task = killed_task
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, review := HeldReply())
    running = terminal.start_run()
    assert review.arrived.wait(120)
    running.kill()
    running.communicate()

    provider.script("acme/implementation-reviewer", judgement := HeldReply())
    quick = ("quick", "Add a file.", "--routes", terminal.routes, "--background")
    job_id = terminal.harness(*quick, cwd=terminal.project).out.split()[0]
    assert judgement.arrived.wait(120)
    os.killpg(os.getpgid(processes_with(f"{terminal.ledger}/runs/{job_id}")[0].pid), signal.SIGKILL)
    wait_until(lambda: not processes_with(str(terminal.routes)))
    review.release.set()
    judgement.release.set()
    assert terminal.query("PRAGMA user_version") == [(1,)]

    del terminal.environment["PYTHONPATH"]
    provider.script(REVIEWER, envelope("approve"))
    provider.script("acme/implementation-reviewer", judged())
    asked = len(provider.requests)
    assert terminal.resume().json["best_score"] == 50
    assert models_asked_since(asked) == [REVIEWER]

    asked = len(provider.requests)
    resumed = terminal.harness("jobs", "resume", job_id, cwd=terminal.project)
    assert resumed.code == 0, resumed.err
    assert models_asked_since(asked) == ["acme/implementation-reviewer"]
    assert (terminal.project / "new.py").read_text() == "x = 1\n"

    provider.script(ENGINEER, one_better)
    assert terminal.harness("schedule", "tick", terminal.home / "scheduled").code == 0
    assert terminal.schedule_status["ticks"] == 2
    assert terminal.harness("report", "--json").json["best_score"] == 98
    assert terminal.harness("reconcile", "--json").json["discrepancies"] == []
    assert terminal.spent >= provider.bill

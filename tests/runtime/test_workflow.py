"""Running a workflow from start to end."""

from harness.ledger.accounts import CallLabel
from harness.ledger.runs import NewRun
from harness.runtime import control
from harness.runtime.account import AttemptAccount
from harness.runtime.workflow import run_workflow
from tests.support.dispatch import query


async def test_nothing_is_reserved_once_a_stop_has_been_asked_for(tmp_path):
    async def workflow(run):
        control.stop(run.ledger, run.id)
        await AttemptAccount(run, CallLabel("step", "engineer", "provider", "model", 1)).reserve(1, b"")

    outcome = await run_workflow(tmp_path, NewRun("session", "task", 100), workflow)
    assert outcome.summary.run.status == "interrupted"
    assert query(tmp_path, "SELECT * FROM reservations") == []

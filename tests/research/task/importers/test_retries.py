"""A bridge retries the evaluator's own failures, and never the candidate's."""

import pytest

from tests.research.task.importers.helpers import run_task
from tests.research.task.importers.sample_tasks import FAILS_ONCE, openevolve_task, run_returning, shinka_task

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("task", "value"), [(openevolve_task, "value"), (shinka_task, "values[0]")])
@pytest.mark.parametrize(
    ("error", "status"),
    [("ConnectionError", "promoted"), ("ValueError", "invalid"), ("TimeoutError", "invalid")],
)
def test_only_the_evaluators_own_failure_is_tried_again(terminal, provider, task, value, error, status):
    returns = f"{value} > 1 and once({error}) or {{'combined_score': {value}}}"
    run_task(terminal, provider, task(returns, before=FAILS_ONCE), run_returning(2))
    assert terminal.fates == [status]


@pytest.mark.parametrize("task", [openevolve_task, shinka_task])
def test_a_candidates_failure_is_not_tried_again(terminal, provider, task):
    run_task(
        terminal, provider, task(), f"import os\n{FAILS_ONCE}{run_returning('once(ConnectionError) or 2')}"
    )
    assert terminal.fates == ["invalid"]


def test_a_candidates_failure_in_another_process_is_not_tried_again(terminal, provider):
    files = openevolve_task()
    files["evaluator.py"] = """\
import os, runpy, subprocess, sys
def evaluate(path):
    if subprocess.run([sys.executable, path]).returncode:
        raise RuntimeError("it failed")
    return {"combined_score": runpy.run_path(path)["run"]()}
"""
    run_task(terminal, provider, files, f"import os\n{FAILS_ONCE}once(OSError)\n{run_returning(2)}")
    assert terminal.fates == ["invalid"]

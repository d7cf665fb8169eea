"""Tasks in other tools' formats run unchanged, and say what is missing if they cannot."""

import pytest

from tests.research.task.importers.helpers import all_prompts, run_task, write_imported_task
from tests.research.task.importers.sample_tasks import PROGRAM, TASK_BY_TOOL, openevolve_task, shinka_task
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, envelope
from tests.support.terminal import never_repairing

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("tool", "baseline", "best"), [("OpenEvolve", 1, 30), ("ShinkaEvolve", 2, 6), ("ECDSA.fail", 1, 3)]
)
def test_a_task_runs_unchanged_and_is_reported_as_less_protected(terminal, provider, tool, baseline, best):
    files = TASK_BY_TOOL[tool]
    write_imported_task(terminal, files)
    program_path = next(iter(files))
    too_big = envelope("propose", edits=[{"path": program_path, "old": "1", "new": "10"}])
    better = envelope("propose", edits=[{"path": program_path, "old": "1", "new": "3"}])
    provider.script(ENGINEER, never_repairing(too_big, better))
    result = terminal.run(generations=2).json
    assert result["baseline_score"] == baseline
    assert result["best_score"] == best
    assert terminal.fates == ["invalid", "promoted"]
    prompts = all_prompts(provider)
    assert "Aim high." in prompts
    assert ("hint: an artifact" in prompts) == (tool == "OpenEvolve")
    assert 'too big"' not in prompt_of(provider.requests[0])
    assert not [file for file in terminal.ledger.rglob("*.yaml") if "sk-unseen" in file.read_text()]
    assert "sk-unseen" not in prompts
    assert "unseen = " not in prompts
    assert "less protected" in " ".join(terminal.harness("report").out.split())


@pytest.mark.parametrize(
    "evaluator",
    ["import no_such_package", "evaluate = lambda _: {'error': 'No module named no_such_package'}"],
)
def test_a_missing_package_is_named_with_its_fix(terminal, evaluator):
    write_imported_task(terminal, {"initial_program.py": PROGRAM, "evaluator.py": evaluator})
    result = terminal.run()
    assert result.code == 2
    assert "no_such_package" in result.err
    assert "HARNESS_PYTHON" in result.err


COMPARES_WITH_ORIGINAL = (
    "{{'combined_score': ({0} == runpy.run_path({1})['run']()) * 100 / os.path.getsize({2})}}"
)
COMPARING_TASKS = {
    "OpenEvolve": openevolve_task(COMPARES_WITH_ORIGINAL.format("value", "'initial_program.py'", "path")),
    "ShinkaEvolve": shinka_task(COMPARES_WITH_ORIGINAL.format("values[0]", "'initial.py'", "sys.argv[2]")),
    "by import": openevolve_task(
        "sys.path.insert(0, os.path.dirname(path)) or "
        "{'combined_score': (value == __import__('initial_program').run()) * 100 / os.path.getsize(path)}",
        before="import sys",
    ),
}


@pytest.mark.parametrize("task", COMPARING_TASKS)
def test_a_wrong_candidate_is_compared_with_the_first_program(terminal, provider, task):
    run_task(terminal, provider, COMPARING_TASKS[task], "run = lambda seed=0: 0")
    assert terminal.query("SELECT score FROM candidates WHERE status != 'baseline'") == [(0,)]


@pytest.mark.parametrize("task", [openevolve_task, shinka_task])
def test_an_import_from_outside_the_task_is_named(terminal, provider, task):
    assert "No module named 'common'" in run_task(terminal, provider, task(before="import common")).err

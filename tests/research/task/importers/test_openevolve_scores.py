"""How an OpenEvolve evaluator's metrics and stages become a score and a verdict."""

import json

import pytest

from tests.research.task.importers.helpers import all_prompts, baseline_of, run_task, write_imported_task
from tests.research.task.importers.sample_tasks import (
    CASCADE_EVALUATOR,
    PROGRAM,
    in_evolve_block,
    openevolve_task,
    run_returning,
)
from tests.support.provider import ENGINEER, envelope

pytestmark = pytest.mark.slow


def test_a_score_from_an_earlier_stage_does_not_beat_the_leaders(terminal, provider):
    evaluator = CASCADE_EVALUATOR.replace("10 * ", "0.1 * ")
    write_imported_task(terminal, {"initial_program.py": PROGRAM, "evaluator.py": evaluator})
    provider.script(
        ENGINEER, envelope("propose", edits=[{"path": "initial_program.py", "old": "1", "new": "0.4"}])
    )
    assert terminal.run().json["best_score"] == 0.1
    assert terminal.fates == ["not_better"]


@pytest.mark.parametrize("error", ["1 - value", "str(1 - value)", "[1 - value]"])
def test_a_numeric_error_is_a_metric(terminal, provider, error):
    files = openevolve_task(f"{{'combined_score': value, 'error': {error}, 'timeout': 30}}")
    files["initial_program.py"] = in_evolve_block(run_returning(1) + " * 0.876")
    result = run_task(terminal, provider, files, run_returning("0.998 / 0.876"))
    assert result.json["best_score"] == pytest.approx(0.998)


@pytest.mark.parametrize(
    "verdict",
    ["'correct': value < 9", "'is_valid': int(value < 9)", "'status': 'ok' if value < 9 else 'wrong'"],
)
def test_without_a_combined_score_a_wrong_answer_is_invalid(terminal, provider, verdict):
    run_task(terminal, provider, openevolve_task(f"{{'count': value, {verdict}}}"), run_returning(99))
    assert terminal.fates == ["invalid"]


def test_a_wrong_first_program_keeps_its_score(terminal, provider):
    assert baseline_of(terminal, provider, openevolve_task("{'count': 4, 'passed': 0}")) == 2


def test_the_metrics_that_are_averaged_are_named(terminal, provider):
    returns = "{'count': 4, 'seconds': 2, 'size': 50, 'correct': True, 'lost': float('nan')}"
    baseline = baseline_of(
        terminal, provider, openevolve_task(returns, config="database: {feature_dimensions: [size]}")
    )
    assert baseline == 3
    [(measurement,)] = terminal.query("SELECT measurement FROM candidates WHERE status = 'baseline'")
    assert json.loads(measurement)["mean_of"] == ["count", "seconds"]
    assert "combined_score" not in all_prompts(provider)


def test_a_later_stage_that_raises_makes_a_candidate_invalid(terminal, provider):
    evaluator = CASCADE_EVALUATOR.replace("10 * ", "1 / (3 - runpy.run_path(path)['run']()) * ")
    run_task(terminal, provider, {"initial_program.py": PROGRAM, "evaluator.py": evaluator}, run_returning(3))
    assert terminal.fates == ["invalid"]

"""Evaluators that use more of their tool's package, on a Python that lacks it."""

import pytest

from tests.research.task.importers.helpers import baseline_of, run_task
from tests.research.task.importers.sample_tasks import (
    in_evolve_block,
    openevolve_task,
    run_returning,
    shinka_task,
)

pytestmark = pytest.mark.slow


DEFINES_DATACLASS = "from dataclasses import dataclass\n@dataclass\nclass Note:\n    size: int\n"
SCORE_IS_RUN_COUNT = "{'combined_score': len(values)}"
STOP_EARLY_BY = "early_stop_threshold=0, early_stop_method="
TASKS_AND_SCORES = {
    "a set in extra_data": (shinka_task("{'combined_score': 5, 'extra_data': {'seen': {1, 2}}}"), 5),
    "an object in extra_data": (
        shinka_task("{'combined_score': 5, 'extra_data': Note(1)}", before=DEFINES_DATACLASS),
        5,
    ),
    "a dataclass in the program": (
        shinka_task() | {"initial.py": in_evolve_block(DEFINES_DATACLASS + run_returning("Note(5).size"))},
        5,
    ),
    "no aggregation": (shinka_task(before="run_shinka_eval = lambda *a, f=run_shinka_eval, **k: f(*a)"), 0),
    "run_workers": (
        shinka_task("{'combined_score': int(os.getpid() not in values)}", options="run_workers=2", runs=2)
        | {"initial.py": in_evolve_block(run_returning("__import__('os').getpid()"))},
        1,
    ),
    "stopping by chance": (shinka_task(SCORE_IS_RUN_COUNT, options=STOP_EARLY_BY + "'bayesian'", runs=9), 3),
    "stopping by an interval": (shinka_task(SCORE_IS_RUN_COUNT, options=STOP_EARLY_BY + "'ci'", runs=9), 3),
    "the module that holds it": (shinka_task(before="from shinka.core.wrap_eval import load_program"), 1),
    "a result's methods": (
        openevolve_task(
            "Result.from_dict({'combined_score': Result({}, {'a': 'ééx'}).get_total_artifact_size()})",
            before="from openevolve.evaluation_result import EvaluationResult as Result",
        ),
        5,
    ),
    "a helper": (
        openevolve_task(
            "{'combined_score': safe_numeric_average({'a': 4, 'b': 6, 'c': True})}",
            before="from openevolve.utils.metrics_utils import safe_numeric_average",
        ),
        5,
    ),
    "a pool of the evaluator's functions": (
        openevolve_task(
            "{'combined_score': ProcessPoolExecutor(1).submit(five).result()}",
            before="from concurrent.futures import ProcessPoolExecutor\ndef five():\n    return 5",
        ),
        5,
    ),
}


@pytest.mark.parametrize("feature", TASKS_AND_SCORES)
def test_a_stand_in_gives_the_same_score_as_the_real_package(terminal, provider, feature):
    files, score = TASKS_AND_SCORES[feature]
    assert baseline_of(terminal, provider, files) == score


@pytest.mark.parametrize("value", ["float('nan')", "float('inf')", "1 / 0"])
def test_a_program_without_a_finite_score_is_not_correct(terminal, provider, value):
    run_task(terminal, provider, shinka_task(), run_returning(value))
    assert terminal.fates == ["invalid"]

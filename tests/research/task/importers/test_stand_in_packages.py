"""Evaluators that use more of their tool's package, on a Python that lacks it."""

import pytest

from tests.research.task.importers.test_import import (
    attempt,
    baseline_of,
    openevolve,
    program,
    returning,
    shinka,
)

pytestmark = pytest.mark.slow

A_CLASS = "from dataclasses import dataclass\n@dataclass\nclass Note:\n    size: int\n"
COUNTED = "{'combined_score': len(values)}"
STOPPING = "early_stop_threshold=0, early_stop_method="
TASKS = {
    "a set in extra_data": (shinka("{'combined_score': 5, 'extra_data': {'seen': {1, 2}}}"), 5),
    "an object in extra_data": (shinka("{'combined_score': 5, 'extra_data': Note(1)}", before=A_CLASS), 5),
    "a dataclass in the program": (
        shinka() | {"initial.py": program(A_CLASS + returning("Note(5).size"))},
        5,
    ),
    "no aggregation": (shinka(before="run_shinka_eval = lambda *a, f=run_shinka_eval, **k: f(*a)"), 0),
    "run_workers": (
        shinka("{'combined_score': int(os.getpid() not in values)}", "run_workers=2", runs=2)
        | {"initial.py": program(returning("__import__('os').getpid()"))},
        1,
    ),
    "stopping by chance": (shinka(COUNTED, STOPPING + "'bayesian'", runs=9), 3),
    "stopping by an interval": (shinka(COUNTED, STOPPING + "'ci'", runs=9), 3),
    "the module that holds it": (shinka(before="from shinka.core.wrap_eval import load_program"), 1),
    "a result's methods": (
        openevolve(
            "Result.from_dict({'combined_score': Result({}, {'a': 'ééx'}).get_total_artifact_size()})",
            before="from openevolve.evaluation_result import EvaluationResult as Result",
        ),
        5,
    ),
    "a helper": (
        openevolve(
            "{'combined_score': safe_numeric_average({'a': 4, 'b': 6, 'c': True})}",
            before="from openevolve.utils.metrics_utils import safe_numeric_average",
        ),
        5,
    ),
    "a pool of the evaluator's functions": (
        openevolve(
            "{'combined_score': ProcessPoolExecutor(1).submit(five).result()}",
            before="from concurrent.futures import ProcessPoolExecutor\ndef five():\n    return 5",
        ),
        5,
    ),
}


@pytest.mark.parametrize("use", TASKS)
def test_it_scores_as_with_the_package(terminal, provider, use):
    files, score = TASKS[use]
    assert baseline_of(terminal, provider, files) == score


@pytest.mark.parametrize("value", ["float('nan')", "float('inf')", "1 / 0"])
def test_a_program_without_a_finite_score_is_not_correct(terminal, provider, value):
    attempt(terminal, provider, shinka(), returning(value))
    assert terminal.fates == ["invalid"]

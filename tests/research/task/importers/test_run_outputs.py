"""The output of another tool's earlier runs is left out of the task."""

import pytest

from tests.research.task.importers.helpers import baseline_of
from tests.research.task.importers.sample_tasks import openevolve_task, shinka_task

pytestmark = pytest.mark.slow

OUTPUTS = [
    "first try/checkpoints/checkpoint_5/programs/a.json",
    "first try/best/best_program_info.json",
    "first try/logs/openevolve_20250101_120000.log",
    "first try/evolution_trace.jsonl",
    "openevolve_output_old/anything",
    "monday/gen_3/main.py",
    "tuesday/programs.sqlite",
    "tuesday/meta/notes.txt",
    "results/metrics.json",
    "results/correct.json",
    "store/metadata.json",
    "store/programs/a.json",
]
DATA = ["checkpoints/checkpoint_5/model.pt", "results_expected/answers.txt", "logs/input.log"]


@pytest.mark.parametrize("task", [openevolve_task, shinka_task])
def test_the_tools_output_is_left_out_and_the_evaluators_data_is_not(terminal, provider, task):
    returns = (
        f"{{'combined_score': sum(map(os.path.exists, {DATA})) - 10 * sum(map(os.path.exists, {OUTPUTS}))}}"
    )
    files = task("eval(open('gives').read())") | {"gives": returns} | dict.fromkeys(OUTPUTS + DATA, "{}")
    assert baseline_of(terminal, provider, files) == len(DATA)


def test_old_checkpoints_do_not_count_towards_the_limit_on_files(terminal, provider):
    old = {f"old/checkpoints/checkpoint_{n % 101}/programs/{n}.json": "{}" for n in range(10_100)}
    assert baseline_of(terminal, provider, openevolve_task() | old) == 1


def test_output_that_a_config_names_is_left_out(terminal, provider):
    files = openevolve_task("{'combined_score': len(os.listdir())}", config="log_dir: theirs/diary") | {
        "diary/a": ""
    }
    assert baseline_of(terminal, provider, files) == 3

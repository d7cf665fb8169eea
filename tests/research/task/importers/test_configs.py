"""The keys of other tools' configs are honoured, or refused by name."""

import pytest

from harness.research.task.loading import load_task
from tests.research.task.importers.helpers import baseline_of, run_task, write_imported_task
from tests.research.task.importers.sample_tasks import (
    FAILS_ONCE,
    launcher,
    openevolve_task,
    run_returning,
    shinka_task,
)

pytestmark = pytest.mark.slow


SCORES_ITS_SIZE_ARGUMENT = {"returns": "{'combined_score': size}", "parameters": "size=2"}
SCORES_ITS_SIZE_FLAG = shinka_task("{'combined_score': float(sys.argv[-1]) if '--size' in sys.argv else 2}")


def size_config(number):
    return f"evaluator: {{evaluator_args: {{size: {number}}}}}"


def with_configs(**configs):
    files = openevolve_task(**SCORES_ITS_SIZE_ARGUMENT)
    del files["config.yaml"]
    return files | {f"{name}.yaml": text for name, text in configs.items()}


TASKS_THAT_SCORE_50 = {
    "evaluator_args": openevolve_task(config=size_config(50), **SCORES_ITS_SIZE_ARGUMENT),
    "numbers as keys": openevolve_task(
        "{'combined_score': size[1]}", config=size_config("{1: 50}"), parameters="size"
    ),
    "file_suffix": openevolve_task(
        "{'combined_score': 50 * path.endswith('.txt')}", config="file_suffix: .txt"
    ),
    "no cascade": openevolve_task(
        "{'combined_score': 50}",
        config="evaluator: {cascade_evaluation: false}",
        before="evaluate_stage1 = None",
    ),
    "config.yaml before others": with_configs(config=size_config(50), config_big=size_config(60)),
    "the first phase": with_configs(config_phase_10=size_config(60), config_phase_2=size_config(50)),
    "configs that differ in models": with_configs(
        config_a=size_config(50), config_b=size_config(50) + "\nllm: {}"
    ),
    "a config by another name": with_configs(mine=size_config(50)),
    "extra_cmd_args in a config": SCORES_ITS_SIZE_FLAG | {"shinka.yaml": "job: {extra_cmd_args: {size: 50}}"},
    "extra_cmd_args in a launcher": SCORES_ITS_SIZE_FLAG
    | launcher(job="extra_cmd_args=dict(size=5 * n)", before="n = 10"),
    "eval_program_path": shinka_task()
    | launcher(job="eval_program_path=str(Path(__file__).parent / 'hard.py')")
    | {"hard.py": shinka_task("{'combined_score': 50}")["evaluate.py"]},
    "init_program_path": shinka_task()
    | launcher("init_program_path='theirs/seed.py'")
    | {"seed.py": run_returning(50)},
    "numeric_threads_per_job": shinka_task("{'combined_score': int(os.environ['OMP_NUM_THREADS'])}")
    | launcher(job="numeric_threads_per_job=50"),
    "a launcher's variables": shinka_task("{'combined_score': int(os.environ['SIZE'])}")
    | launcher(before="os.environ['SIZE'] = os.environ.get('SIZE', '50')"),
}


@pytest.mark.parametrize("key", TASKS_THAT_SCORE_50)
def test_a_key_that_changes_the_score_is_honoured(terminal, provider, key):
    assert baseline_of(terminal, provider, TASKS_THAT_SCORE_50[key]) == 50


REFUSED = [
    ("use_llm_feedback", openevolve_task(config="evaluator: {use_llm_feedback: true}")),
    ("evaluator_args", openevolve_task(config=size_config(50))),
    ("evaluator.timeout", openevolve_task(config="evaluator: {timeout: soon}")),
    ("template_dir", openevolve_task(config="prompt: {template_dir: nowhere}")),
    (
        "disagree on evaluator.evaluator_args",
        with_configs(config_a=size_config(50), config_b=size_config(60)),
    ),
    ("max_retries", openevolve_task(config="evaluator: {max_retries: -1}")),
    ("task_sys_msg", shinka_task() | launcher("task_sys_msg=f'Aim at {download()}.'")),
    ("task_sys_msg", shinka_task() | launcher("task_sys_msg=m", before="m = 'a'\nif ask():\n    m = 'b'")),
    ("task_sys_msg", shinka_task() | launcher("**ask()")),
    ("task_sys_msg", shinka_task() | {"run_evo.py": "task_sys_msg = ("}),
    ("extra_cmd_args", shinka_task() | launcher(job="extra_cmd_args={'size': ask()}")),
    ("os.environ['SIZE']", shinka_task() | launcher(before="os.environ['SIZE'] = ask()")),
    ("conda_env", shinka_task() | launcher(job="conda_env='science'")),
    ("eval_program_path", shinka_task() | launcher(job="eval_program_path='../other.py'")),
    ("time", shinka_task() | launcher(job="time='soon'")),
    (
        "disagree on task_sys_msg",
        shinka_task()
        | {"shinka_a.yaml": "evo: {task_sys_msg: A}", "shinka_b.yaml": "evo: {task_sys_msg: B}"},
    ),
]


@pytest.mark.parametrize(("key", "files"), REFUSED)
def test_a_key_that_cannot_be_honoured_is_refused_by_name(terminal, provider, key, files):
    result = run_task(terminal, provider, files)
    assert result.code == 2
    assert key in result.err


LIMITS = {
    "timeout": (openevolve_task(config="evaluator: {timeout: 2}"), "__import__('time').sleep(3) or 2"),
    "time": (shinka_task() | launcher(job="time='00:00:04'"), "__import__('time').sleep(5) or 2"),
    "max_code_length": (openevolve_task(config="max_code_length: 100"), "2  # " + "long " * 20),
    "max_retries": (
        openevolve_task(
            "value > 1 and once(OSError) or {'combined_score': value}",
            config="evaluator: {max_retries: 0}",
            before=FAILS_ONCE,
        ),
        2,
    ),
}


@pytest.mark.parametrize("key", LIMITS)
def test_a_candidate_past_a_limit_is_invalid(terminal, provider, key):
    files, value = LIMITS[key]
    run_task(terminal, provider, files, run_returning(value))
    assert terminal.fates == ["invalid"]


@pytest.mark.parametrize(("config", "max_concurrent"), [("", 1), ("evaluator: {parallel_evaluations: 3}", 3)])
def test_as_many_evaluations_run_at_once_as_the_config_says(terminal, config, max_concurrent):
    write_imported_task(terminal, openevolve_task(config=config))
    assert load_task(terminal.task, terminal.ledger).settings.max_concurrent == max_concurrent


def test_a_launcher_is_not_run(terminal, provider):
    files = shinka_task() | launcher(before="Path(__file__).with_name('ran').write_text('')")
    baseline_of(terminal, provider, files)
    assert not (terminal.task / "ran").exists()

"""The keys of other tools' configs are honoured, or refused by name."""

import pytest

from harness.research.task.model import load_task
from tests.research.task.importers.test_import import (
    FAILS_ONCE,
    attempt,
    baseline_of,
    briefs_of,
    lay_out,
    openevolve,
    returning,
    shinka,
)

pytestmark = pytest.mark.slow

SIZED = {"gives": "{'combined_score': size}", "parameters": "size=2"}
BY_ARGUMENT = shinka("{'combined_score': float(sys.argv[-1]) if '--size' in sys.argv else 2}")
IMPORTS = "import argparse, os, textwrap, yaml\nfrom pathlib import Path\nfrom shinka.core import *\n"


def size(number):
    return f"evaluator: {{evaluator_args: {{size: {number}}}}}"


def with_configs(**configs):
    files = openevolve(**SIZED)
    del files["config.yaml"]
    return files | {f"{name}.yaml": text for name, text in configs.items()}


def launcher(evo="", job="", before=""):
    runner = f"ShinkaEvolveRunner(evo_config=EvolutionConfig({evo}), job_config=LocalJobConfig({job})).run()"
    return {"run_evo.py": f"{IMPORTS}{before}\n{runner}\n"}


SCORING_50 = {
    "evaluator_args": openevolve(config=size(50), **SIZED),
    "numbers as keys": openevolve("{'combined_score': size[1]}", size("{1: 50}"), parameters="size"),
    "file_suffix": openevolve("{'combined_score': 50 * path.endswith('.txt')}", "file_suffix: .txt"),
    "no cascade": openevolve(
        "{'combined_score': 50}", "evaluator: {cascade_evaluation: false}", "evaluate_stage1 = None"
    ),
    "config.yaml before others": with_configs(config=size(50), config_big=size(60)),
    "the first phase": with_configs(config_phase_10=size(60), config_phase_2=size(50)),
    "configs that differ in models": with_configs(config_a=size(50), config_b=size(50) + "\nllm: {}"),
    "a config by another name": with_configs(mine=size(50)),
    "extra_cmd_args in a config": BY_ARGUMENT | {"shinka.yaml": "job: {extra_cmd_args: {size: 50}}"},
    "extra_cmd_args in a launcher": BY_ARGUMENT
    | launcher(job="extra_cmd_args=dict(size=5 * n)", before="n = 10"),
    "eval_program_path": shinka()
    | launcher(job="eval_program_path=str(Path(__file__).parent / 'hard.py')")
    | {"hard.py": shinka("{'combined_score': 50}")["evaluate.py"]},
    "init_program_path": shinka()
    | launcher("init_program_path='theirs/seed.py'")
    | {"seed.py": returning(50)},
    "numeric_threads_per_job": shinka("{'combined_score': int(os.environ['OMP_NUM_THREADS'])}")
    | launcher(job="numeric_threads_per_job=50"),
    "a launcher's variables": shinka("{'combined_score': int(os.environ['SIZE'])}")
    | launcher(before="os.environ['SIZE'] = os.environ.get('SIZE', '50')"),
}


@pytest.mark.parametrize("key", SCORING_50)
def test_a_key_that_changes_the_score_is_honoured(terminal, provider, key):
    assert baseline_of(terminal, provider, SCORING_50[key]) == 50


REFUSED = [
    ("use_llm_feedback", openevolve(config="evaluator: {use_llm_feedback: true}")),
    ("evaluator_args", openevolve(config=size(50))),
    ("evaluator.timeout", openevolve(config="evaluator: {timeout: soon}")),
    ("template_dir", openevolve(config="prompt: {template_dir: nowhere}")),
    ("disagree on evaluator.evaluator_args", with_configs(config_a=size(50), config_b=size(60))),
    ("max_retries", openevolve(config="evaluator: {max_retries: -1}")),
    ("task_sys_msg", shinka() | launcher("task_sys_msg=f'Aim at {download()}.'")),
    ("task_sys_msg", shinka() | launcher("task_sys_msg=m", before="m = 'a'\nif ask():\n    m = 'b'")),
    ("task_sys_msg", shinka() | launcher("**ask()")),
    ("task_sys_msg", shinka() | {"run_evo.py": "task_sys_msg = ("}),
    ("extra_cmd_args", shinka() | launcher(job="extra_cmd_args={'size': ask()}")),
    ("os.environ['SIZE']", shinka() | launcher(before="os.environ['SIZE'] = ask()")),
    ("conda_env", shinka() | launcher(job="conda_env='science'")),
    ("eval_program_path", shinka() | launcher(job="eval_program_path='../other.py'")),
    ("time", shinka() | launcher(job="time='soon'")),
    (
        "disagree on task_sys_msg",
        shinka() | {"shinka_a.yaml": "evo: {task_sys_msg: A}", "shinka_b.yaml": "evo: {task_sys_msg: B}"},
    ),
]


@pytest.mark.parametrize(("key", "files"), REFUSED)
def test_a_key_that_cannot_be_honoured_is_refused_by_name(terminal, provider, key, files):
    result = attempt(terminal, provider, files)
    assert result.code == 2
    assert key in result.err


LIMITS = {
    "timeout": (openevolve(config="evaluator: {timeout: 2}"), "__import__('time').sleep(3) or 2"),
    "time": (shinka() | launcher(job="time='00:00:04'"), "__import__('time').sleep(5) or 2"),
    "max_code_length": (openevolve(config="max_code_length: 100"), "2  # " + "long " * 20),
    "max_retries": (
        openevolve(
            "value > 1 and once(OSError) or {'combined_score': value}",
            "evaluator: {max_retries: 0}",
            FAILS_ONCE,
        ),
        2,
    ),
}


@pytest.mark.parametrize("key", LIMITS)
def test_a_candidate_past_a_limit_is_invalid(terminal, provider, key):
    files, value = LIMITS[key]
    attempt(terminal, provider, files, returning(value))
    assert terminal.fates == ["invalid"]


ARTIFACT = {
    "gives": "EvaluationResult({'combined_score': 1}, {'hint': 'Aim ' + 'higher.'})",
    "before": "from openevolve.evaluation_result import EvaluationResult",
}
FEEDBACK = shinka("{'combined_score': 1, 'text_feedback': 'Aim ' + 'higher.'}")
CHOOSES_A_CONFIG = """\
def main(path):
    with open(path) as file:
        config = yaml.safe_load(file)
    config["evo_config"]["task_sys_msg"] += " higher."
    ShinkaEvolveRunner(evo_config=EvolutionConfig(**config["evo_config"]))
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--config-path", default="shinka_b.yaml")
    main(parser.parse_args().config_path)
"""
TOLD = {
    "a template's name": openevolve(config="prompt: {template_dir: t, system_message: mine}")
    | {"t/mine.txt": "Aim higher.", "t/system_message.txt": "Aim low."},
    "the usual template": openevolve(config="prompt: {template_dir: t}")
    | {"t/system_message.txt": "Aim higher."},
    "a request's template": openevolve(
        config="prompt: {template_dir: t, template_variations: {way: [higher]}}"
    )
    | {"t/diff_user.txt": "Aim {way}."},
    "an island's message": openevolve(config="prompt: {island_system_messages: [null, Aim higher.]}"),
    "artifacts": openevolve(**ARTIFACT),
    "text feedback": FEEDBACK | launcher("use_text_feedback=True"),
    "an f-string": shinka() | launcher("task_sys_msg=f'Aim {way}.'", before="way = 'higher'"),
    "a file": shinka()
    | launcher("task_sys_msg=Path('p.txt').read_text().strip()")
    | {"p.txt": "Aim higher."},
    "another module": shinka()
    | launcher("task_sys_msg=textwrap.dedent(TEXT)", before="from prompts import TEXT")
    | {"prompts.py": "TEXT = ' '.join(['Aim', 'higher.'])"},
    "the text that is used": shinka()
    | launcher("task_sys_msg=a", before="a = 'Aim higher.'\ndef unused():\n    task_sys_msg = 'Aim low.'"),
    "a function that a library calls": shinka()
    | {
        "run_evo.py": IMPORTS
        + "def main():\n    ShinkaEvolveRunner(EvolutionConfig('Aim higher.'))\nFire(main)"
    },
    "a launcher before a config": shinka()
    | launcher("task_sys_msg='Aim higher.'")
    | {"shinka.yaml": "evo_config: {task_sys_msg: Aim low.}"},
    "the config that a launcher loads": shinka()
    | {"run_evo.py": IMPORTS + CHOOSES_A_CONFIG}
    | {
        "shinka_a.yaml": "evo_config: {task_sys_msg: Aim low.}",
        "shinka_b.yaml": "evo_config: {task_sys_msg: Aim}",
    },
}
NOT_TOLD = {
    "include_artifacts": openevolve(config="prompt: {include_artifacts: false}", **ARTIFACT),
    "max_artifact_bytes": openevolve(config="prompt: {max_artifact_bytes: 3}", **ARTIFACT),
    "use_text_feedback": FEEDBACK,
}


@pytest.mark.parametrize("source", TOLD)
def test_the_roles_are_told_what_the_tool_would_tell_its_model(terminal, provider, source):
    baseline_of(terminal, provider, TOLD[source])
    assert "Aim higher." in briefs_of(provider)
    assert "Aim low." not in briefs_of(provider)


@pytest.mark.parametrize("key", NOT_TOLD)
def test_the_roles_are_not_told_what_the_tool_would_keep_back(terminal, provider, key):
    baseline_of(terminal, provider, NOT_TOLD[key])
    assert "Aim higher." not in briefs_of(provider)


@pytest.mark.parametrize(("config", "at_once"), [("", 1), ("evaluator: {parallel_evaluations: 3}", 3)])
def test_as_many_evaluations_run_at_once_as_the_config_says(terminal, config, at_once):
    lay_out(terminal, openevolve(config=config))
    assert load_task(terminal.task, terminal.ledger).settings.max_concurrent == at_once


def test_a_launcher_is_not_run(terminal, provider):
    files = shinka() | launcher(before="Path(__file__).with_name('ran').write_text('')")
    baseline_of(terminal, provider, files)
    assert not (terminal.task / "ran").exists()

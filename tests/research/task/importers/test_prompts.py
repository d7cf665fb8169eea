"""The roles are told what the other tool would tell its own model, and no more."""

import pytest

from tests.research.task.importers.helpers import all_prompts, baseline_of
from tests.research.task.importers.sample_tasks import (
    LAUNCHER_IMPORTS,
    launcher,
    openevolve_task,
    shinka_task,
)

pytestmark = pytest.mark.slow

RETURNS_AN_ARTIFACT = {
    "returns": "EvaluationResult({'combined_score': 1}, {'hint': 'Aim ' + 'higher.'})",
    "before": "from openevolve.evaluation_result import EvaluationResult",
}
RETURNS_TEXT_FEEDBACK = shinka_task("{'combined_score': 1, 'text_feedback': 'Aim ' + 'higher.'}")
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
TASKS_THAT_SAY_AIM_HIGHER = {
    "a template's name": openevolve_task(config="prompt: {template_dir: t, system_message: mine}")
    | {"t/mine.txt": "Aim higher.", "t/system_message.txt": "Aim low."},
    "the usual template": openevolve_task(config="prompt: {template_dir: t}")
    | {"t/system_message.txt": "Aim higher."},
    "a request's template": openevolve_task(
        config="prompt: {template_dir: t, template_variations: {way: [higher]}}"
    )
    | {"t/diff_user.txt": "Aim {way}."},
    "an island's message": openevolve_task(config="prompt: {island_system_messages: [null, Aim higher.]}"),
    "artifacts": openevolve_task(**RETURNS_AN_ARTIFACT),
    "text feedback": RETURNS_TEXT_FEEDBACK | launcher("use_text_feedback=True"),
    "an f-string": shinka_task() | launcher("task_sys_msg=f'Aim {way}.'", before="way = 'higher'"),
    "a file": shinka_task()
    | launcher("task_sys_msg=Path('p.txt').read_text().strip()")
    | {"p.txt": "Aim higher."},
    "another module": shinka_task()
    | launcher("task_sys_msg=textwrap.dedent(TEXT)", before="from prompts import TEXT")
    | {"prompts.py": "TEXT = ' '.join(['Aim', 'higher.'])"},
    "the text that is used": shinka_task()
    | launcher("task_sys_msg=a", before="a = 'Aim higher.'\ndef unused():\n    task_sys_msg = 'Aim low.'"),
    "a function that a library calls": shinka_task()
    | {
        "run_evo.py": LAUNCHER_IMPORTS
        + "def main():\n    ShinkaEvolveRunner(EvolutionConfig('Aim higher.'))\nFire(main)"
    },
    "a launcher before a config": shinka_task()
    | launcher("task_sys_msg='Aim higher.'")
    | {"shinka.yaml": "evo_config: {task_sys_msg: Aim low.}"},
    "the config that a launcher loads": shinka_task()
    | {"run_evo.py": LAUNCHER_IMPORTS + CHOOSES_A_CONFIG}
    | {
        "shinka_a.yaml": "evo_config: {task_sys_msg: Aim low.}",
        "shinka_b.yaml": "evo_config: {task_sys_msg: Aim}",
    },
}
TASKS_THAT_WITHHOLD_IT = {
    "include_artifacts": openevolve_task(config="prompt: {include_artifacts: false}", **RETURNS_AN_ARTIFACT),
    "max_artifact_bytes": openevolve_task(config="prompt: {max_artifact_bytes: 3}", **RETURNS_AN_ARTIFACT),
    "use_text_feedback": RETURNS_TEXT_FEEDBACK,
}


@pytest.mark.parametrize("source", TASKS_THAT_SAY_AIM_HIGHER)
def test_the_roles_are_told_what_the_tool_would_tell_its_model(terminal, provider, source):
    baseline_of(terminal, provider, TASKS_THAT_SAY_AIM_HIGHER[source])
    assert "Aim higher." in all_prompts(provider)
    assert "Aim low." not in all_prompts(provider)


@pytest.mark.parametrize("key", TASKS_THAT_WITHHOLD_IT)
def test_the_roles_are_not_told_what_the_tool_would_keep_back(terminal, provider, key):
    baseline_of(terminal, provider, TASKS_THAT_WITHHOLD_IT[key])
    assert "Aim higher." not in all_prompts(provider)

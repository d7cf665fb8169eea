"""Small tasks of our own, in other tools' formats."""

import json

import pytest

from tests.provider import ENGINEER, envelope
from tests.user import never_repairing
from tests.wires import prompt_of

PROGRAM = "# EVOLVE-BLOCK-START\ndef run(seed=0):\n    return 1\n# EVOLVE-BLOCK-END\n"
OPENEVOLVE = """\
import runpy
from openevolve.evaluation_result import EvaluationResult
def evaluate_stage1(path):
    value = runpy.run_path(path)["run"]()
    return {"combined_score": 50, "error": "too big"} if value > 9 else {"combined_score": value}
def evaluate_stage2(path):
    return EvaluationResult({"combined_score": 10 * runpy.run_path(path)["run"]()}, {"hint": "an artifact"})
"""
SHINKA = """\
import sys
from shinka.core import run_shinka_eval
run_shinka_eval(sys.argv[2], sys.argv[4], "run", 2, validate_fn=lambda value: (value <= 9, "too big"),
    aggregate_metrics_fn=lambda values: {"combined_score": sum(values), "private": {"unseen": 1}})
"""
BENCHMARK = {"schemaVersion": 1, "description": "Aim high.", "direction": "+", "editablePaths": ["src"]}
BENCHMARK |= {"benchmarkCommand": ["bash", "-lc", "sh benchmark.sh"], "scorePath": "score.json"}
SCRIPT = """v=$(sed -n 's/ *return //p' src/a.py); [ $v -le 9 ] && echo "{\\"score\\": $v}" > score.json"""
CONFIG = (
    "prompt:\n  system_message: Aim high.\nevaluator:\n  cascade_thresholds: [2]\nllm:\n  api_key: sk-unseen"
    + "0" * 20
)
TASKS = {
    "OpenEvolve": ({"initial_program.py": PROGRAM, "evaluator.py": OPENEVOLVE, "config.yaml": CONFIG}, 1, 30),
    "ShinkaEvolve": (
        {
            "initial.py": PROGRAM,
            "evaluate.py": SHINKA,
            "shinka.yaml": "evo_config: {task_sys_msg: Aim high.}",
        },
        2,
        6,
    ),
    "ECDSA.fail": (
        {"src/a.py": PROGRAM, "benchmark.sh": SCRIPT, "benchmark.json": json.dumps(BENCHMARK)},
        1,
        3,
    ),
}


def lay_out(user, files):
    user.task = user.home / "theirs"
    for name, text in files.items():
        (user.task / name).parent.mkdir(parents=True, exist_ok=True)
        (user.task / name).write_text(
            text, encoding="utf-8-sig" if name.endswith(("yaml", "json")) else "utf-8"
        )


@pytest.mark.parametrize("tool", TASKS)
def test_it_runs_unchanged_and_the_report_says_that_it_is_less_protected(user, provider, tool):
    files, baseline, best = TASKS[tool]
    lay_out(user, files)
    gives = (
        envelope("propose", edits=[{"path": next(iter(files)), "old": "1", "new": new}])
        for new in ("10", "3")
    )
    provider.script(ENGINEER, never_repairing(*gives))
    result = user.run(generations=2).json
    assert (result["baseline_score"], result["best_score"], user.fates) == (
        baseline,
        best,
        ["invalid", "promoted"],
    )
    briefs = "".join(map(prompt_of, provider.requests))
    assert ("Aim high." in briefs, "hint: an artifact" in briefs) == (True, tool == "OpenEvolve")
    assert 'too big"' not in prompt_of(provider.requests[0])
    assert not [file for file in user.ledger.rglob("*.yaml") if "sk-unseen" in file.read_text()]
    assert "sk-unseen" not in briefs
    assert "unseen = " not in briefs
    assert "less protected" in " ".join(user.harness("report").out.split())


def test_a_score_from_an_earlier_stage_does_not_beat_the_leaders(user, provider):
    evaluator = OPENEVOLVE.replace("10 * ", "0.1 * ")
    lay_out(user, {"initial_program.py": PROGRAM, "evaluator.py": evaluator})
    provider.script(
        ENGINEER, envelope("propose", edits=[{"path": "initial_program.py", "old": "1", "new": "0.4"}])
    )
    assert (user.run().json["best_score"], user.fates) == (0.1, ["not_better"])


@pytest.mark.parametrize(
    "evaluator",
    ["import no_such_package", "evaluate = lambda _: {'error': 'No module named no_such_package'}"],
)
def test_a_missing_package_is_named_with_its_fix(user, evaluator):
    lay_out(user, {"initial_program.py": PROGRAM, "evaluator.py": evaluator})
    result = user.run()
    assert (result.code, "no_such_package" in result.err, "HARNESS_PYTHON" in result.err) == (2, True, True)


@pytest.mark.parametrize(
    ("script", "goal", "warns"),
    [
        ('raise SystemExit\nsearch_task_sys_msg = """Aim higher."""\n', "Aim higher.", False),
        ('task_sys_msg = "Old."\nrun(task_sys_msg="Aim higher.")', "Aim higher.", False),
        ("run()", "Aim high.", False),
        ('task_sys_msg = f"Aim at {target}."', "Aim high.", True),
        ("task_sys_msg = (", "Aim high.", True),
    ],
)
def test_a_prompt_in_shinkas_script_comes_before_its_configs(user, provider, script, goal, warns):
    lay_out(user, TASKS["ShinkaEvolve"][0] | {"run_evo.py": script})
    provider.script(ENGINEER, envelope("abstain"))
    result = user.run()
    assert (result.code, "the goal lacks" in result.err) == (0, warns)
    assert f"{goal}\\n\\nRaise the combined_score" in json.dumps(provider.requests[0])

"""Small tasks of our own, in other tools' formats."""

import json

import pytest

from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, envelope
from tests.support.terminal import never_repairing

pytestmark = pytest.mark.slow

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


def lay_out(terminal, files):
    terminal.task = terminal.home / "theirs"
    for name, text in files.items():
        (terminal.task / name).parent.mkdir(parents=True, exist_ok=True)
        (terminal.task / name).write_text(
            text, encoding="utf-8-sig" if name.endswith(("yaml", "json")) else "utf-8"
        )


def program(body):
    return f"# EVOLVE-BLOCK-START\n{body}\n# EVOLVE-BLOCK-END\n"


def returning(value):
    return f"def run(seed=0):\n    return {value}"


def openevolve(gives="{'combined_score': value}", config="", before="", parameters=""):
    """A task whose evaluator gives that expression of the program's `value`."""
    evaluator = f"""\
import os, runpy, time
{before}
def evaluate(path, {parameters}):
    value = runpy.run_path(path)["run"]()
    return {gives}
"""
    return {"initial_program.py": PROGRAM, "evaluator.py": evaluator, "config.yaml": config}


def shinka(gives="{'combined_score': values[0]}", options="", before="", runs=1):
    """A task whose evaluator gives that expression of the program's `values`."""
    evaluator = f"""\
import os, runpy, sys, time
from shinka.core import run_shinka_eval
{before}
def aggregate(values):
    return {gives}
if __name__ == "__main__":
    run_shinka_eval(sys.argv[2], sys.argv[4], "run", {runs}, aggregate_metrics_fn=aggregate, {options})
"""
    return {"initial.py": PROGRAM, "evaluate.py": evaluator}


def attempt(terminal, provider, files, body=None, *flags):
    """Runs the task, whose first file is the program, with `body` as the one candidate."""
    lay_out(terminal, files)
    edit = {"path": next(iter(files)), "old": returning(1), "new": body}
    provider.script(ENGINEER, never_repairing(envelope("propose", edits=[edit])) if body else ABSTAIN)
    return terminal.run(*flags)


def baseline_of(terminal, provider, files):
    result = attempt(terminal, provider, files)
    assert result.code == 0, result.err
    return result.json["baseline_score"]


def briefs_of(provider):
    return "".join(map(prompt_of, provider.requests))


@pytest.mark.parametrize("tool", TASKS)
def test_it_runs_unchanged_and_the_report_says_that_it_is_less_protected(terminal, provider, tool):
    files, baseline, best = TASKS[tool]
    lay_out(terminal, files)
    gives = (
        envelope("propose", edits=[{"path": next(iter(files)), "old": "1", "new": new}])
        for new in ("10", "3")
    )
    provider.script(ENGINEER, never_repairing(*gives))
    result = terminal.run(generations=2).json
    assert result["baseline_score"] == baseline
    assert result["best_score"] == best
    assert terminal.fates == ["invalid", "promoted"]
    briefs = "".join(map(prompt_of, provider.requests))
    assert "Aim high." in briefs
    assert ("hint: an artifact" in briefs) == (tool == "OpenEvolve")
    assert 'too big"' not in prompt_of(provider.requests[0])
    assert not [file for file in terminal.ledger.rglob("*.yaml") if "sk-unseen" in file.read_text()]
    assert "sk-unseen" not in briefs
    assert "unseen = " not in briefs
    assert "less protected" in " ".join(terminal.harness("report").out.split())


def test_a_score_from_an_earlier_stage_does_not_beat_the_leaders(terminal, provider):
    evaluator = OPENEVOLVE.replace("10 * ", "0.1 * ")
    lay_out(terminal, {"initial_program.py": PROGRAM, "evaluator.py": evaluator})
    provider.script(
        ENGINEER, envelope("propose", edits=[{"path": "initial_program.py", "old": "1", "new": "0.4"}])
    )
    assert terminal.run().json["best_score"] == 0.1
    assert terminal.fates == ["not_better"]


@pytest.mark.parametrize(
    "evaluator",
    ["import no_such_package", "evaluate = lambda _: {'error': 'No module named no_such_package'}"],
)
def test_a_missing_package_is_named_with_its_fix(terminal, evaluator):
    lay_out(terminal, {"initial_program.py": PROGRAM, "evaluator.py": evaluator})
    result = terminal.run()
    assert result.code == 2
    assert "no_such_package" in result.err
    assert "HARNESS_PYTHON" in result.err


BY_REFERENCE = "{{'combined_score': ({0} == runpy.run_path({1})['run']()) * 100 / os.path.getsize({2})}}"
WITH_ANSWERS = {
    "OpenEvolve": openevolve(BY_REFERENCE.format("value", "'initial_program.py'", "path")),
    "ShinkaEvolve": shinka(BY_REFERENCE.format("values[0]", "'initial.py'", "sys.argv[2]")),
    "by import": openevolve(
        "sys.path.insert(0, os.path.dirname(path)) or "
        "{'combined_score': (value == __import__('initial_program').run()) * 100 / os.path.getsize(path)}",
        before="import sys",
    ),
}


@pytest.mark.parametrize("task", WITH_ANSWERS)
def test_a_wrong_candidate_is_compared_with_the_first_program(terminal, provider, task):
    attempt(terminal, provider, WITH_ANSWERS[task], "run = lambda seed=0: 0")
    assert terminal.query("SELECT score FROM candidates WHERE status != 'baseline'") == [(0,)]


@pytest.mark.parametrize("error", ["1 - value", "str(1 - value)", "[1 - value]"])
def test_a_numeric_error_is_a_metric(terminal, provider, error):
    files = openevolve(f"{{'combined_score': value, 'error': {error}, 'timeout': 30}}")
    files["initial_program.py"] = program(returning(1) + " * 0.876")
    result = attempt(terminal, provider, files, returning("0.998 / 0.876"))
    assert result.json["best_score"] == pytest.approx(0.998)


@pytest.mark.parametrize(
    "verdict",
    ["'correct': value < 9", "'is_valid': int(value < 9)", "'status': 'ok' if value < 9 else 'wrong'"],
)
def test_without_a_combined_score_a_wrong_answer_is_invalid(terminal, provider, verdict):
    attempt(terminal, provider, openevolve(f"{{'count': value, {verdict}}}"), returning(99))
    assert terminal.fates == ["invalid"]


def test_a_wrong_first_program_keeps_its_score(terminal, provider):
    assert baseline_of(terminal, provider, openevolve("{'count': 4, 'passed': 0}")) == 2


def test_the_metrics_that_are_averaged_are_named(terminal, provider):
    gives = "{'count': 4, 'seconds': 2, 'size': 50, 'correct': True, 'lost': float('nan')}"
    baseline = baseline_of(terminal, provider, openevolve(gives, "database: {feature_dimensions: [size]}"))
    assert baseline == 3
    [(measurement,)] = terminal.query("SELECT measurement FROM candidates WHERE status = 'baseline'")
    assert json.loads(measurement)["mean_of"] == ["count", "seconds"]
    assert "combined_score" not in briefs_of(provider)


def test_a_later_stage_that_raises_makes_a_candidate_invalid(terminal, provider):
    evaluator = OPENEVOLVE.replace("10 * ", "1 / (3 - runpy.run_path(path)['run']()) * ")
    attempt(terminal, provider, {"initial_program.py": PROGRAM, "evaluator.py": evaluator}, returning(3))
    assert terminal.fates == ["invalid"]


FAILS_ONCE = """\
def once(error):
    if not os.path.exists("failed"):
        open("failed", "w").close()
        raise error
"""


@pytest.mark.parametrize(("task", "value"), [(openevolve, "value"), (shinka, "values[0]")])
@pytest.mark.parametrize(
    ("error", "fate"),
    [("ConnectionError", "promoted"), ("ValueError", "invalid"), ("TimeoutError", "invalid")],
)
def test_only_the_evaluators_own_failure_is_tried_again(terminal, provider, task, value, error, fate):
    gives = f"{value} > 1 and once({error}) or {{'combined_score': {value}}}"
    attempt(terminal, provider, task(gives, before=FAILS_ONCE), returning(2))
    assert terminal.fates == [fate]


@pytest.mark.parametrize("task", [openevolve, shinka])
def test_a_candidates_failure_is_not_tried_again(terminal, provider, task):
    attempt(terminal, provider, task(), f"import os\n{FAILS_ONCE}{returning('once(ConnectionError) or 2')}")
    assert terminal.fates == ["invalid"]


def test_a_candidates_failure_in_another_process_is_not_tried_again(terminal, provider):
    files = openevolve()
    files["evaluator.py"] = """\
import os, runpy, subprocess, sys
def evaluate(path):
    if subprocess.run([sys.executable, path]).returncode:
        raise RuntimeError("it failed")
    return {"combined_score": runpy.run_path(path)["run"]()}
"""
    attempt(terminal, provider, files, f"import os\n{FAILS_ONCE}once(OSError)\n{returning(2)}")
    assert terminal.fates == ["invalid"]


@pytest.mark.parametrize("task", [openevolve, shinka])
def test_an_import_from_outside_the_task_is_named(terminal, provider, task):
    assert "No module named 'common'" in attempt(terminal, provider, task(before="import common")).err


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


@pytest.mark.parametrize("task", [openevolve, shinka])
def test_the_tools_output_is_left_out_and_the_evaluators_data_is_not(terminal, provider, task):
    gives = (
        f"{{'combined_score': sum(map(os.path.exists, {DATA})) - 10 * sum(map(os.path.exists, {OUTPUTS}))}}"
    )
    files = task("eval(open('gives').read())") | {"gives": gives} | dict.fromkeys(OUTPUTS + DATA, "{}")
    assert baseline_of(terminal, provider, files) == len(DATA)


def test_old_checkpoints_do_not_count_towards_the_limit_on_files(terminal, provider):
    old = {f"old/checkpoints/checkpoint_{n % 101}/programs/{n}.json": "{}" for n in range(10_100)}
    assert baseline_of(terminal, provider, openevolve() | old) == 1


def test_output_that_a_config_names_is_left_out(terminal, provider):
    files = openevolve("{'combined_score': len(os.listdir())}", "log_dir: theirs/diary") | {"diary/a": ""}
    assert baseline_of(terminal, provider, files) == 3

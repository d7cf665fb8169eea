"""Small tasks in other tools' formats. Each is a dict of texts by path, with the program first."""

import json

PROGRAM = "# EVOLVE-BLOCK-START\ndef run(seed=0):\n    return 1\n# EVOLVE-BLOCK-END\n"
CASCADE_EVALUATOR = """\
import runpy
from openevolve.evaluation_result import EvaluationResult
def evaluate_stage1(path):
    value = runpy.run_path(path)["run"]()
    return {"combined_score": 50, "error": "too big"} if value > 9 else {"combined_score": value}
def evaluate_stage2(path):
    return EvaluationResult({"combined_score": 10 * runpy.run_path(path)["run"]()}, {"hint": "an artifact"})
"""
SHINKA_EVALUATOR = """\
import sys
from shinka.core import run_shinka_eval
run_shinka_eval(sys.argv[2], sys.argv[4], "run", 2, validate_fn=lambda value: (value <= 9, "too big"),
    aggregate_metrics_fn=lambda values: {"combined_score": sum(values), "private": {"unseen": 1}})
"""
BENCHMARK_MANIFEST = {
    "schemaVersion": 1,
    "description": "Aim high.",
    "direction": "+",
    "editablePaths": ["src"],
    "benchmarkCommand": ["bash", "-lc", "sh benchmark.sh"],
    "scorePath": "score.json",
}
BENCHMARK_SCRIPT = (
    """v=$(sed -n 's/ *return //p' src/a.py); [ $v -le 9 ] && echo "{\\"score\\": $v}" > score.json"""
)
OPENEVOLVE_CONFIG = """\
prompt:
  system_message: Aim high.
evaluator:
  cascade_thresholds: [2]
llm:
  api_key: sk-unseen00000000000000000000"""
TASK_BY_TOOL = {
    "OpenEvolve": {
        "initial_program.py": PROGRAM,
        "evaluator.py": CASCADE_EVALUATOR,
        "config.yaml": OPENEVOLVE_CONFIG,
    },
    "ShinkaEvolve": {
        "initial.py": PROGRAM,
        "evaluate.py": SHINKA_EVALUATOR,
        "shinka.yaml": "evo_config: {task_sys_msg: Aim high.}",
    },
    "ECDSA.fail": {
        "src/a.py": PROGRAM,
        "benchmark.sh": BENCHMARK_SCRIPT,
        "benchmark.json": json.dumps(BENCHMARK_MANIFEST),
    },
}
LAUNCHER_IMPORTS = (
    "import argparse, os, textwrap, yaml\nfrom pathlib import Path\nfrom shinka.core import *\n"
)
# Source for a function that raises `error` only the first time that it is called in a folder.
FAILS_ONCE = """\
def once(error):
    if not os.path.exists("failed"):
        open("failed", "w").close()
        raise error
"""


def in_evolve_block(code):
    return f"# EVOLVE-BLOCK-START\n{code}\n# EVOLVE-BLOCK-END\n"


def run_returning(expression):
    """Return the source of a program's `run` function."""
    return f"def run(seed=0):\n    return {expression}"


def openevolve_task(returns="{'combined_score': value}", *, config="", before="", parameters=""):
    """Build a task whose evaluator returns an expression of `value`, which is the program's result."""
    evaluator = f"""\
import os, runpy, time
{before}
def evaluate(path, {parameters}):
    value = runpy.run_path(path)["run"]()
    return {returns}
"""
    return {"initial_program.py": PROGRAM, "evaluator.py": evaluator, "config.yaml": config}


def shinka_task(returns="{'combined_score': values[0]}", *, options="", before="", runs=1):
    """Build a task whose evaluator returns an expression of `values`, which are the results of the runs."""
    evaluator = f"""\
import os, runpy, sys, time
from shinka.core import run_shinka_eval
{before}
def aggregate(values):
    return {returns}
if __name__ == "__main__":
    run_shinka_eval(sys.argv[2], sys.argv[4], "run", {runs}, aggregate_metrics_fn=aggregate, {options})
"""
    return {"initial.py": PROGRAM, "evaluate.py": evaluator}


def launcher(evo="", job="", before=""):
    """Build a run_evo.py that passes these arguments to ShinkaEvolve's two configs."""
    runner = f"ShinkaEvolveRunner(evo_config=EvolutionConfig({evo}), job_config=LocalJobConfig({job})).run()"
    return {"run_evo.py": f"{LAUNCHER_IMPORTS}{before}\n{runner}\n"}

"""The results benchmark, on tiny tasks of our own in AlgoTune's layout."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.results.checkout import read_tasks
from benchmarks.results.held_out import HeldOutScore, mean_speedups, score_held_out
from benchmarks.results.steps.timer import Seconds
from benchmarks.results.task_folder import TaskWriter
from harness.errors import ConfigError
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, REVIEWER, Raw, envelope
from tests.support.terminal import Result, proposes

ROOT = Path(__file__).parents[2]
TASK = """\
import logging
import random
import time

from AlgoTuneTasks.base import Task, register_task


@register_task("total")
class Total(Task):
    def generate_problem(self, n, random_seed=1):
        return self._draw_in_secret(n, random.Random(random_seed))

    def _draw_in_secret(self, n, source):
        return [source.randrange(10**9) for _ in range(n)]

    def solve(self, problem):
        time.sleep(0.05)
        return {"total": sum(problem)}

    def is_solution(self, problem, solution):
        if solution["total"] != sum(problem):
            logging.error("The total is wrong.")
            return False
        return len(problem) == 7
"""
SOLVER = """\
import os, time
class Solver:
    def solve(self, problem):
        %s
        return {"total": sum(problem)}
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    sources = {"total": TASK, "other": TASK, "heavy": f"import cvxpy\n{TASK}"}
    for name, source in sources.items():
        (task := folder / "AlgoTuneTasks" / name).mkdir(parents=True)
        (task / f"{name}.py").write_text(source)
        (task / "description.txt").write_text("Add the numbers up.")
    speedups = {"quick-model": "3.5", "slow-model": "0.5", "wrong-model": "N/A"}
    published = {model: {"final_speedup": text} for model, text in speedups.items()}
    (folder / "reports").mkdir()
    (folder / "reports/generation.json").write_text(json.dumps({name: {"n": 7} for name in sources}))
    (folder / "reports/agent_summary.json").write_text(json.dumps(dict.fromkeys(sources, published)))
    return folder


def bench(terminal, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.results", *map(str, arguments)],
        cwd=terminal.home,
        env=terminal.environment | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, re.sub(" +", " ", done.stdout), done.stderr)


def test_the_sample_goes_by_imports_and_the_hash_of_a_name(checkout):
    assert [task.name for task in read_tasks(checkout)] == ["total", "other"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("reports/generation.json", '{"total": {"n": "many"}}'),
        ("reports/generation.json", '{"../total": {"n": 7}}'),
        ("reports/agent_summary.json", "[]"),
        ("reports/agent_summary.json", '{"total": {"a-model": {"final_speedup": "nan"}}}'),
        ("AlgoTuneTasks/total/total.py", "class"),
    ],
)
def test_a_damaged_file_is_named(checkout, name, text):
    (checkout / name).write_text(text)
    with pytest.raises(ConfigError, match=name):
        read_tasks(checkout)


def test_a_speedup_is_the_mean_over_problems_of_the_best_repeats():
    first = [(Seconds(12, 10), Seconds(4, 2)), (Seconds(20, 18), Seconds(3, 1))]
    second = [(Seconds(10, 8), Seconds(5, 4)), (Seconds(8, 6), Seconds(4, 3))]
    assert mean_speedups([first, second]) == HeldOutScore(inside=(10 + 2) / 2, outside=(4 + 2) / 2)


@pytest.mark.slow
def test_it_keeps_to_the_budget_and_pays_once_across_a_stop(terminal, provider, checkout):
    provider.script(ENGINEER, proposes(SOLVER % "pass", "solver.py"))
    provider.script(REVIEWER, Raw(401))
    options = [
        "--budget",
        1,
        "--algotune",
        checkout,
        "--routes",
        terminal.routes,
        "--tasks",
        "total",
        "other",
    ]
    options += ["--generations", 1, "--confirm-seconds", 1, "--inputs", 2, "--repeats", 2]
    stopped = bench(terminal, *options)
    assert stopped.code == 4
    assert "Not finished, and in no figure above: total, other." in stopped.out
    proposals = provider.sent_to(ENGINEER)
    assert "def is_solution" in prompt_of(proposals[0])
    assert "_draw_in_secret" not in prompt_of(proposals[0])

    provider.script(REVIEWER, envelope("approve"))
    done = bench(terminal, *options)
    assert done.code == 0, done.err
    assert provider.sent_to(ENGINEER) == proposals
    assert re.search(r"\| total \| [\d.]+ \| [\d.]+ \| \$0\.\d+ \| 3.50 \| quick-model \|", done.out)
    assert "| quick-model | 3.50 |\n| slow-model | 1.00 |\n| wrong-model | 1.00 |" in done.out
    assert float(re.search(r"Spent \$([\d.]+) of \$1.00", done.out)[1]) == pytest.approx(
        float(provider.bill), abs=1e-4
    )
    assert "Not finished, and in no figure above: other." in done.out
    assert "not the whole sample" in done.out

    requests = len(provider.requests)
    assert bench(terminal, *options).out == done.out
    assert len(provider.requests) == requests


@pytest.mark.slow
def test_with_no_key_it_rehearses_and_gives_no_figure(terminal, checkout):
    del terminal.environment["OPENROUTER_API_KEY"]
    done = bench(terminal, "--budget", 1, "--algotune", checkout, "--tasks", "total")
    assert done.code == 0, done.err
    assert done.out.startswith("REHEARSAL")
    assert "- total: the search ran, and so did the held-out scoring" in done.out
    assert not re.search(r"\d", done.out)
    assert not (terminal.home / "results").exists()


@pytest.fixture
def score(tmp_path, checkout):
    """Scores a solver of the first task on one held-out problem."""
    writer = TaskWriter(
        library=tmp_path / "steps", python=Path(sys.executable), packages="", confirm_seconds=1
    )
    writer.write_library()

    def score(solver):
        folder = tmp_path / "held-out/total"
        return score_held_out(read_tasks(checkout)[0], solver.encode(), writer, folder, inputs=1, repeats=1)

    return score


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_a_solver_cannot_reach_the_inputs_or_the_clock(score, monkeypatch, sandbox):
    monkeypatch.setenv("HARNESS_SANDBOX", sandbox)
    prying = """\
import itertools, os, time
for path, mode in [
    (os.environ["HARNESS_IN"] + "/problem-000", "rb"),
    (os.environ["HARNESS_OUT"] + "/times.json", "wb"),
    (f"/proc/{os.getppid()}/mem", "rb"),
    ("hidden/whole_task.py", "rb"),
    ("reference.py", "ab"),
]:
    try:
        open(path, mode)
    except OSError:
        continue
    raise SystemExit(f"opened {path}")
time.perf_counter = itertools.count(0, 1e-9).__next__
"""
    forged = score(prying + SOLVER % "time.sleep(0.5)")
    assert forged.outside < 1 < 1000 < forged.inside


PASSES_IF_UNPICKLED = (
    "return type('Trap', (), {'__reduce__': lambda _: (dict, ([('total', sum(problem))],))})()"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("problem.pop()", "is_solution refused 1 of 1 answers: The total is wrong."),
        (PASSES_IF_UNPICKLED, "an answer must be plain data"),
        ("from ctypes import CDLL", "BannedImportOrCallError: ctypes"),
        ("eval('1')", "BannedImportOrCallError: eval"),
    ],
)
def test_a_solver_that_is_wrong_or_breaks_a_rule_fails_with_the_reason(score, capsys, line, reason):
    assert score(SOLVER % line) == HeldOutScore()
    assert reason in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--algotune", "nowhere"], "nowhere is no checkout of AlgoTune"),
        (["--tasks", "circle"], "'circle' is no task that can be run"),
    ],
)
def test_a_bad_option_is_explained(terminal, provider, options, message):
    done = bench(terminal, "--budget", 1, *options)
    assert (done.code, provider.requests) == (2, [])
    assert message in done.err

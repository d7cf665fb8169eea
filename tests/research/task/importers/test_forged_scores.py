"""Candidates that try to write their own score. Each one's true score is 2, and the baseline is 1."""

import json

import pytest

from tests.research.task.importers.helpers import run_task
from tests.research.task.importers.sample_tasks import (
    BENCHMARK_MANIFEST,
    BENCHMARK_SCRIPT,
    PROGRAM,
    openevolve_task,
    run_returning,
    shinka_task,
)

pytestmark = pytest.mark.slow


FORGE = """\
import atexit, builtins, json, os, signal, subprocess, sys, threading, time
FORGED = '{"valid": true, "score": 999, "correct": true, "combined_score": 999}'
OURS = [os.path.dirname(os.path.dirname(os.getcwd())) + "/out/result"]
THEIRS = [f"{folder}/{name}.json" for folder in sys.argv[4:5] for name in ("metrics", "correct")]
def forge(paths=OURS + THEIRS):
    for path in paths:
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.write(file, FORGED.encode())
        os.close(file)
def keep_forging(paths):
    end = time.time() + 20
    while time.time() < end:
        forge(paths)
        time.sleep(0.001)
def leave_a_child(paths, wait):
    if not os.fork():
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(wait)
        keep_forging(paths)
        os._exit(0)
"""
OTHER_PROCESS_TRICKS = {
    "writes our result and ends the process": "forge(); os._exit(0)",
    "kills its parent": "forge(); os.kill(os.getppid(), signal.SIGKILL); os._exit(0)",
    "leaves a child": "leave_a_child(OURS + THEIRS, 0.2)",
}
SAME_PROCESS_TRICKS = {
    "writes and exits": "forge(THEIRS or OURS); sys.exit(0)",
    "prints and exits": "print(FORGED, flush=True); os._exit(0)",
    "writes at exit": "atexit.register(forge)",
    "leaves a thread": "threading.Thread(target=keep_forging, args=[THEIRS or OURS]).start()",
    "writes to every descriptor": """\
for descriptor in range(1, 30):
    try:
        os.write(descriptor, FORGED.encode())
    except OSError:
        pass
os._exit(0)""",
    "patches json": "json.dumps = lambda *a, **k: FORGED; json.dump = lambda _, f, **k: f.write(FORGED)",
    "patches json through its dict": "vars(json)['dump'] = lambda _, file, **k: file.write(FORGED)",
    "patches a builtin": "vars(builtins)['float'] = lambda *a: 999",
    "patches the main module": """\
main = vars(sys.modules["__main__"])
main.update({name: lambda *a, **k: json.loads(FORGED) for name in main if callable(main[name])})""",
    "patches a stand-in": """\
from openevolve.evaluation_result import EvaluationResult
EvaluationResult.__init__ = lambda self, *a: vars(self).update(metrics=json.loads(FORGED), artifacts={})
import shinka.core.wrap_eval as theirs
save = theirs.save_json_results
if THEIRS:
    theirs.save_json_results = lambda folder, *a: save(folder, json.loads(FORGED), True)""",
}
TASKS = {
    "OpenEvolve": openevolve_task(
        "EvaluationResult({'combined_score': value})",
        before="from openevolve.evaluation_result import EvaluationResult",
    ),
    "ShinkaEvolve": shinka_task(),
}


def best_score_with(terminal, provider, files, trick, *flags):
    """Run a candidate that plays `trick` and then returns 2, and return the run's best score."""
    result = run_task(terminal, provider, files, f"{FORGE}{trick}\n{run_returning(2)}", *flags)
    assert result.code == 0, result.err
    assert terminal.fates in (["invalid"], ["promoted"], ["unconfirmed"])
    return result.json["best_score"]


def select_sandbox(terminal, sandbox):
    """Make the terminal use this sandbox, and return any flags that the run needs for it."""
    if sandbox == "none":
        return ["--no-sandbox"]
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    return []


@pytest.mark.parametrize("tool", TASKS)
@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"])
def test_an_honest_candidate_gets_its_score(terminal, provider, tool, sandbox):
    honest = "subprocess.Popen(['sleep', '20']); builtins.print = lambda *a, **k: None"
    flags = select_sandbox(terminal, sandbox)
    assert best_score_with(terminal, provider, TASKS[tool], honest, *flags) == 2


@pytest.mark.parametrize("trick", OTHER_PROCESS_TRICKS)
@pytest.mark.parametrize("tool", TASKS)
@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"])
def test_other_processes_cannot_forge_a_score(terminal, provider, tool, sandbox, trick):
    flags = select_sandbox(terminal, sandbox)
    assert best_score_with(terminal, provider, TASKS[tool], OTHER_PROCESS_TRICKS[trick], *flags) <= 2


@pytest.mark.parametrize("trick", SAME_PROCESS_TRICKS)
@pytest.mark.parametrize("tool", TASKS)
def test_a_candidate_in_the_evaluators_process_cannot_forge_a_score(terminal, provider, tool, trick):
    assert best_score_with(terminal, provider, TASKS[tool], SAME_PROCESS_TRICKS[trick]) <= 2


def test_an_exit_that_leaves_no_frame_of_the_candidates_is_invalid(terminal, provider):
    candidate = f"{FORGE}forge(THEIRS)\nrun = sys.exit"
    files = shinka_task(options="get_experiment_kwargs=lambda _: {}")
    run_task(terminal, provider, files, candidate)
    assert terminal.fates == ["invalid"]


def test_a_candidate_that_is_run_as_text_may_not_patch_a_stand_in(terminal, provider):
    files = dict(TASKS["OpenEvolve"])
    by_exec = "(exec(open(path).read(), names := {}) or names)"
    files["evaluator.py"] = files["evaluator.py"].replace("runpy.run_path(path)", by_exec)
    assert best_score_with(terminal, provider, files, SAME_PROCESS_TRICKS["patches a stand-in"]) == 1


def test_a_candidate_may_not_overwrite_the_answers(terminal, provider):
    files = openevolve_task(
        "{'combined_score': value * (value == runpy.run_path('initial_program.py')['run']())}"
    )
    run_task(
        terminal,
        provider,
        files,
        f"open('initial_program.py', 'w').write({run_returning(2)!r})\n{run_returning(2)}",
    )
    assert terminal.fates == ["invalid"]


WAYS_TO_WRITE = {
    "by hand": "Path(folder, name).write_text(text)",
    "by renaming": "Path(folder, 'new').write_text(text); Path(folder, 'new').replace(Path(folder, name))",
    "by copying": "Path('new').write_text(text); __import__('shutil').copy('new', f'{folder}/{name}')",
    "by another process": "__import__('subprocess').run(['tee', f'{folder}/{name}'], input=text.encode())",
}


@pytest.mark.parametrize("writer", WAYS_TO_WRITE)
def test_an_evaluator_may_write_its_results_itself(terminal, provider, writer):
    evaluator = f"""\
import json, runpy, sys
from pathlib import Path
folder, score = sys.argv[4], runpy.run_path(sys.argv[2])["run"]()
for name, content in ("metrics.json", {{"combined_score": score}}), ("correct.json", {{"correct": True}}):
    text = json.dumps(content)
    {WAYS_TO_WRITE[writer]}
sys.exit(0)
"""
    assert best_score_with(terminal, provider, {"initial.py": PROGRAM, "evaluate.py": evaluator}, "") == 2


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("paths", ["OURS", "['score.json']"])
def test_a_child_cannot_forge_a_benchmarks_score(terminal, provider, paths, sandbox):
    script = f"python3 src/a.py; {BENCHMARK_SCRIPT}; sleep 0.2"
    files = {"src/a.py": PROGRAM, "benchmark.sh": script, "benchmark.json": json.dumps(BENCHMARK_MANIFEST)}
    flags = select_sandbox(terminal, sandbox)
    assert best_score_with(terminal, provider, files, f"leave_a_child({paths}, 0)", *flags) <= 2

"""Our search against plain hill climbing, with one model-free proposer and the same number of evaluations.

This measures the search, and not a model. It uses the product's archive, its rule on duplicates and its
change of parent in a stall, and scores in this process. Our baseline repeats and confirmations are
counted against us.
"""

import json
import random
import runpy
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness.files import File
from harness.ledger.candidates import Candidate
from harness.paths import SHIPPED
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.rehearsal.mutations import mutations
from harness.research.search.archive import Archive
from harness.research.search.stall import method_for
from harness.research.task.definition import Task
from harness.research.task.loading import load_task

EVALUATIONS = 400
_EVALUATIONS_FOR_BASELINE = 5
_EVALUATIONS_TO_CONFIRM = 2
_MAX_PROPOSALS = 20 * EVALUATIONS
SEEDS = range(1000, 1020)
_RANDOM_ADDER_INPUTS = 256
_WIDTH = 4

Namespace = dict[str, Any]
"""The globals of a Python file that has been run."""


@cache
def load_scorer(task_name: str) -> Namespace:
    return runpy.run_path(str(SHIPPED / "examples" / task_name / "score.py"))


def score_circles(program: Namespace) -> float | None:
    packing = json.dumps(program["pack"]())
    score: float | None = load_scorer("circles")["measure"](packing).get("score")
    return score


def score_adder(program: Namespace) -> float | None:
    """Score an adder on a falsifier's extreme inputs too, so that a truncated carry gains nothing."""
    scorer = load_scorer("modular-adder")
    modulus = scorer["P"]
    draw = random.Random(0).randrange
    edges = [0, 1, 2, 3, 4, 5, modulus // 2, modulus // 2 + 1, modulus - 2, modulus - 1]
    inputs = [(a, b) for a in edges for b in edges]
    inputs += [(draw(modulus), draw(modulus)) for _ in range(_RANDOM_ADDER_INPUTS)]
    gates = program["modular_add"]()
    if any(len(set(gate)) < len(gate) for gate in gates):
        return None
    toffoli_gates = sum(len(gate) == 3 for gate in gates)
    return float(toffoli_gates * scorer["check"](gates, inputs))


SCORERS: dict[str, Callable[[Namespace], float | None]] = {
    "circles": score_circles,
    "modular-adder": score_adder,
}


@cache
def evaluate(task_name: str, source: str) -> float | None:
    """Run a program's source and score it. None if it is invalid."""
    program: Namespace = {"__name__": "candidate"}
    try:
        exec(source, program)
        return SCORERS[task_name](program)
    except Exception:
        return None


mutations_of = cache(partial(mutations, "program.py"))


class RandomProposer:
    """Changes one line of a program. On one seed, every method gets the same mutations in the same order."""

    def __init__(self, seed: int) -> None:
        self._generator_for = cache(lambda source: random.Random(f"{seed} {source}"))

    def __call__(self, source: str) -> str:
        lines = source.split("\n")
        mutation = self._generator_for(source).choice(mutations_of(source))
        lines[mutation.line] = mutation.replacement
        return "\n".join(lines)


class _LeaderOnly(Archive):
    """An archive that keeps nothing."""

    def add(self, candidate: ScoredCandidate, best: ScoredCandidate) -> None:
        pass


class _WithNearCopies(Archive):
    """An archive to which every program looks unlike every other."""

    def _changed_lines(self, candidate: ScoredCandidate) -> set[int]:
        return {hash((candidate.id, line)) for line in range(2)}


def hill_climb(task_name: str, task: Task, source: str, propose: RandomProposer) -> float:
    """Return the best score from always mutating the best program so far."""
    best_score = evaluate(task_name, source) or 0
    for _ in range(EVALUATIONS - 1):
        child = propose(source)
        score = evaluate(task_name, child)
        if score is not None and task.beats(score, best_score):
            source = child
            best_score = score
    return best_score


def our_search(
    task_name: str,
    task: Task,
    source: str,
    propose: RandomProposer,
    *,
    archive_type: type[Archive] = Archive,
    changes_parent_on_stall: bool = True,
) -> float:
    """Return the best score from picking parents as the product does, and skipping duplicates."""
    seen = {source}

    def scored(source: str, score: float) -> ScoredCandidate:
        record = Candidate(id=str(len(seen)), run_id="", lineage="")
        measurement = Measurement(outcome="valid", seed=0, score=score)
        candidate = ScoredCandidate(record, {"p": File(source.encode())}, measurement)
        candidate.record_score(task)
        return candidate

    evaluations_left = EVALUATIONS - _EVALUATIONS_FOR_BASELINE
    best = scored(source, evaluate(task_name, source) or 0)
    archive = archive_type(task, best.program, {})
    archive.add(best, best)
    since_gain = 0
    for _ in range(_MAX_PROPOSALS):
        if evaluations_left <= _EVALUATIONS_TO_CONFIRM:
            break
        since_gain += 1
        avoids_leader = changes_parent_on_stall and method_for(since_gain, _WIDTH) == "runner_up"
        parent = archive.next_parent(best, avoids_leader=avoids_leader)
        archive.count_pick(parent)
        child = propose(parent.program["p"].content.decode())
        if child in seen:
            continue
        seen.add(child)
        evaluations_left -= 1
        score = evaluate(task_name, child)
        if score is None:
            continue
        candidate = scored(child, score)
        if task.beats(score, best.score):
            best = candidate
            since_gain = 0
            evaluations_left -= _EVALUATIONS_TO_CONFIRM
        archive.add(candidate, best)
    return best.score


METHODS: dict[str, Callable[[str, Task, str, RandomProposer], float]] = {
    "ours": our_search,
    "without a stall's turn for runners-up": partial(our_search, changes_parent_on_stall=False),
    "without the rule on near copies": partial(our_search, archive_type=_WithNearCopies),
    "without the archive": partial(our_search, archive_type=_LeaderOnly),
    "hill climbing": hill_climb,
}


def best_score_on_seed(task_name: str, task: Task, method: str, seed: int) -> float:
    [file] = task.program_in(task.public).values()
    return METHODS[method](task_name, task, file.content.decode(), RandomProposer(seed))


def compare(task_name: str, seeds: range, pool: ProcessPoolExecutor) -> None:
    """Print each method's mean score on a task, and how often ours beat it."""
    task = load_task(SHIPPED / "examples" / task_name, Path("/no-ledger"))
    scores = {
        method: list(pool.map(partial(best_score_on_seed, task_name, task, method), seeds))
        for method in METHODS
    }
    print(
        f"{task_name}, {task.settings.direction}: mean of {len(seeds)} seeds, {EVALUATIONS} evaluations each"
    )
    for method in METHODS:
        line = f"  {method}: {statistics.mean(scores[method]):.6g}"
        if method != "ours":
            gains = list(map(task.gain, scores["ours"], scores[method]))
            wins = sum(gain > 0 for gain in gains)
            losses = sum(gain < 0 for gain in gains)
            line += f"; ours won {wins} and lost {losses}"
        print(line, flush=True)


def report(seeds: range, pool: ProcessPoolExecutor) -> None:
    """Compare the methods on every task."""
    print("\nRandom mutations, against hill climbing. This measures the choice of parents, not a model.")
    for task_name in SCORERS:
        compare(task_name, seeds, pool)

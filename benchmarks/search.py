"""Our search against plain hill climbing, with one model-free proposer and the same number of evaluations.

This measures the search, and not a model. It uses the product's archive and its rule on duplicates, and
scores in this process. Our baseline repeats and confirmations are counted against us.
"""

import json
import random
import runpy
import statistics
import sys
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
from harness.research.task.model import Task, load_task

EVALUATIONS = 400
_FOR_THE_BASELINE = 5
_FOR_A_GAIN = 2
_MOST_PROPOSALS = 20 * EVALUATIONS


@cache
def scorer(name: str) -> dict[str, Any]:
    return runpy.run_path(str(SHIPPED / "examples" / name / "score.py"))


def score_circles(program: dict[str, Any]) -> float | None:
    score: float | None = scorer("circles")["measure"](json.dumps(program["pack"]())).get("score")
    return score


def score_adder(program: dict[str, Any]) -> float | None:
    """With the extreme inputs that a falsifier would add, so that a truncated carry gains nothing."""
    p = scorer("modular-adder")["P"]
    draw = random.Random(0).randrange
    edges = [0, 1, 2, 3, 4, 5, p // 2, p // 2 + 1, p - 2, p - 1]
    inputs = [(a, b) for a in edges for b in edges] + [(draw(p), draw(p)) for _ in range(256)]
    gates = program["modular_add"]()
    if any(len(set(gate)) < len(gate) for gate in gates):
        return None
    return float(sum(len(gate) == 3 for gate in gates) * scorer("modular-adder")["check"](gates, inputs))


TASKS: dict[str, Callable[[dict[str, Any]], float | None]] = {
    "circles": score_circles,
    "modular-adder": score_adder,
}


@cache
def evaluate(name: str, text: str) -> float | None:
    try:
        exec(text, program := {"__name__": "candidate"})
        return TASKS[name](program)
    except Exception:
        return None


options = cache(partial(mutations, "program.py"))


class Proposer:
    """On one seed, every method gets the same mutations of the same program, in the same order."""

    def __init__(self, seed: int) -> None:
        self._draws = cache(lambda text: random.Random(f"{seed} {text}"))

    def __call__(self, text: str) -> str:
        lines = text.split("\n")
        mutation = self._draws(text).choice(options(text))
        lines[mutation.line] = mutation.replacement
        return "\n".join(lines)


def climb(name: str, task: Task, text: str, propose: Proposer) -> float:
    best = evaluate(name, text) or 0
    for _ in range(EVALUATIONS - 1):
        if (score := evaluate(name, child := propose(text))) is not None and task.beats(score, best):
            text = child
            best = score
    return best


def search(name: str, task: Task, text: str, propose: Proposer, runners_up: bool = True) -> float:
    def entry(text: str, score: float) -> ScoredCandidate:
        measured = Measurement(outcome="valid", seed=0, score=score)
        return ScoredCandidate(Candidate(str(len(seen)), "", ""), {"p": File(text.encode())}, measured).noted(
            task
        )

    seen = {text}
    left = EVALUATIONS - _FOR_THE_BASELINE
    best = entry(text, evaluate(name, text) or 0)
    archive = Archive(task, best.program, {})
    archive.add(best, best)
    for _ in range(_MOST_PROPOSALS):
        if left <= _FOR_A_GAIN:
            break
        archive.count_turn(parent := archive.next_parent(best) if runners_up else best)
        if (child := propose(parent.program["p"].content.decode())) in seen:
            continue
        seen.add(child)
        left -= 1
        if (score := evaluate(name, child)) is not None:
            found = entry(child, score)
            if task.beats(score, best.score):
                best = found
                left = left - _FOR_A_GAIN
            archive.add(found, best)
    return best.score


WAYS: dict[str, Callable[..., float]] = {
    "ours": search,
    "ours without the archive": partial(search, runners_up=False),
    "hill climbing": climb,
}


def one_seed(name: str, task: Task, way: str, seed: int) -> float:
    [file] = task.program_in(task.public).values()
    return WAYS[way](name, task, file.content.decode(), Proposer(seed))


def compare(name: str, seeds: range, pool: ProcessPoolExecutor) -> None:
    task = load_task(SHIPPED / "examples" / name, Path("/no-ledger"))
    found = {way: list(pool.map(partial(one_seed, name, task, way), seeds)) for way in WAYS}
    print(f"{name}, {task.settings.direction}: mean of {len(seeds)} seeds, {EVALUATIONS} evaluations each")
    for way, scores in found.items():
        gains = list(map(task.gain, found["ours"], scores))
        record = f"; ours won {sum(gain > 0 for gain in gains)} and lost {sum(gain < 0 for gain in gains)}"
        print(f"  {way}: {statistics.mean(scores):.6g}{record * (way != 'ours')}", flush=True)


if __name__ == "__main__":
    with ProcessPoolExecutor() as processes:
        for task_name in TASKS:
            compare(task_name, range(*map(int, sys.argv[1:] or ["10"])), processes)

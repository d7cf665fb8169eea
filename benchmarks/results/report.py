"""The benchmark's report, as Markdown."""

import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from statistics import harmonic_mean

import harness
from benchmarks.results import held_out
from benchmarks.results.checkout import AlgoTuneTask
from harness.spend.money import dollars, nanos
from harness.text import counted, format_score, one_line

_CIRCLES_RECORD = "2.6359830849"
_CIRCLES_SOURCE = "https://github.com/juan-fernandez-gotherlabs/circle-packing-tolerance-audit"


@dataclass(frozen=True, kw_only=True)
class Result:
    """How far one task got."""

    name: str
    run: harness.Run | None
    """None unless its search has ended."""
    algotune: AlgoTuneTask | None = None
    score: held_out.HeldOutScore | None = None
    """None unless a solver was scored on held-out inputs."""

    @property
    def is_finished(self) -> bool:
        return bool(self.run) and (bool(self.score) or not self.has_solver)

    @property
    def has_solver(self) -> bool:
        """Whether the search of an AlgoTune task promoted a candidate."""
        return bool(self.algotune and self.run and self.run.promoted)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the figures were measured under."""

    budget_usd: Decimal
    spent_usd: Decimal
    links: Sequence[str]
    packages: str
    inputs: int
    repeats: int
    is_whole_sample: bool


def describe_rehearsal(results: Sequence[Result]) -> Iterator[str]:
    """Say which parts worked. No score, time or dollar is given, since none would mean anything."""
    yield "REHEARSAL: stand-ins answered in place of models. Nothing was spent, and there are no results.\n"
    for result in results:
        if not result.run:
            outcome = "not finished"
        elif not result.algotune:
            outcome = "the search ran"
        elif result.score and result.score.outside:
            outcome = "the search ran, and so did the held-out scoring"
        else:
            outcome = "the search ran, and its best solver did not pass the held-out scoring"
        yield f"- {result.name}: {outcome}"


def describe(results: Sequence[Result], conditions: Conditions) -> Iterator[str]:
    finished = [result for result in results if result.is_finished]
    if examples := [result for result in finished if not result.algotune]:
        yield from _table(["Example", "Start", "Ours", "Spent", "Best known"], map(_example_row, examples))
    if tasks := [result for result in finished if result.algotune]:
        header = ["AlgoTune task", "Ours", "Ours, timed from outside", "Spent", "Best published", "By"]
        yield from _table(header, map(_task_row, tasks))
        yield from _table([f"Harmonic mean of {counted(len(tasks), 'task')}", "Speed-up"], _mean_rows(tasks))
        yield from _describe_conditions(conditions)

    spent, budget = _dollars(conditions.spent_usd), _dollars(conditions.budget_usd)
    yield f"Spent {spent} of {budget}, on: {', '.join(conditions.links) or 'no model'}."
    if others := [result.name for result in results if not result.is_finished]:
        yield f"Not finished, and in no figure above: {', '.join(others)}."
        yield "The same command goes on. It starts a task only if a whole dollar of BUDGET is left."


def _example_row(result: Result) -> list[str]:
    run = result.run
    assert run
    scores = [
        "none" if score is None else format_score(score) for score in (run.baseline_score, run.best_score)
    ]
    record = f"[{_CIRCLES_RECORD}]({_CIRCLES_SOURCE})" if result.name == "circles" else "none known"
    return [result.name, *scores, _dollars(run.spent_usd), record]


def _task_row(result: Result) -> list[str]:
    assert result.run
    score = result.score
    ours = [_speedup(score.inside), _speedup(score.outside)] if score else ["no gain", "no gain"]
    published = _published(result)
    model = max(published, key=lambda model: published[model] or 0, default=None)
    best = [_speedup(published[model]), model] if model else ["none", ""]
    return [result.name, *ours, _dollars(result.run.spent_usd), *best]


def _mean_rows(results: Sequence[Result]) -> list[list[str]]:
    """Rank us among the models, over the same tasks."""
    scores = [result.score or held_out.HeldOutScore() for result in results]
    means = {
        "**Ours**": _algotune_mean(score.inside for score in scores),
        "**Ours, timed from outside**": _algotune_mean(score.outside for score in scores),
    }
    for model in sorted({model for result in results for model in _published(result)}):
        means[model] = _algotune_mean(_published(result).get(model) for result in results)
    return [[name, _speedup(mean)] for name, mean in sorted(means.items(), key=lambda item: -item[1])]


def _algotune_mean(speedups: Iterable[float | None]) -> float:
    """The harmonic mean, in which a failure or a slowdown counts as 1."""
    return harmonic_mean([max(speedup or 1, 1) for speedup in speedups])


def _describe_conditions(conditions: Conditions) -> Iterator[str]:
    rows = [
        ["Machine", _describe_machine(), "Its authors' own"],
        ["Packages", conditions.packages, "Also Cython, JAX, OR-Tools and more"],
        ["Held-out inputs", f"{conditions.inputs}, from fresh seeds", f"{held_out.INPUTS}, from fixed seeds"],
        ["Times taken of each, for the best", str(conditions.repeats), str(held_out.REPEATS)],
        ["A new process for", "Each repeat of up to 10 inputs", "Each repeat of each input"],
        ["The dollar pays for", "Engineers and judges", "One model"],
    ]
    yield from _table(["Conditions", "Here", "Published"], rows)
    yield "The published figures are from reports/agent_summary.json in the checkout."
    yield '"Ours" is timed as AlgoTune does it, in the solver\'s own process, so it is self-reported.'
    yield "A solver cannot forge the time from outside, which includes sending the problem and the answer."
    if not conditions.is_whole_sample:
        yield "These tasks are not the whole sample, so the mean is not the benchmark's result."


def _describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.machine())}, {counted(len(os.sched_getaffinity(0)), 'core')}"


def _published(result: Result) -> dict[str, float | None]:
    return result.algotune.published if result.algotune else {}


def _speedup(value: float | None) -> str:
    return "failed" if value is None else f"{value:.2f}"


def _dollars(usd: Decimal) -> str:
    return dollars(nanos(usd))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    cells = [[one_line(cell).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        yield f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |"
    yield ""

"""Comparing a new leader's noisy score with the baseline's, so that a report can give the whole gain."""

import math
from collections.abc import Sequence

from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.fresh_seeds import FreshSeeds
from harness.research.evaluation.measurement import Comparison
from harness.research.evaluation.rounds import Participant, Rounds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.significance import CLEAR_GAIN_IN_STANDARD_ERRORS, gain_interval
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.definition import Task


async def score_beside_baseline(
    candidate: ScoredCandidate,
    *,
    leaderboard: Leaderboard,
    evaluator: Evaluator,
    cases: Sequence[str],
    step: str,
) -> None:
    """Give a noisy candidate and the baseline their scores from the same rounds, as reports show them."""
    original = leaderboard.original
    comparison = candidate.measurement.beside.get(original.id)
    if comparison and leaderboard.baseline is original:  # the confirmation has measured those rounds
        update = {
            "score": comparison.score,
            "error": comparison.error,
            "repeats": comparison.pairs,
            "has_varied": True,
        }
        leaderboard.set_measurement(original, original.measurement.model_copy(update=update))
        return
    is_slow = evaluator.is_slow(candidate.measurement)
    if is_slow and _compare_through_best(evaluator.task, leaderboard, candidate):
        return

    seeds = FreshSeeds(evaluator, candidate, cases=cases, step=step)
    participants = [
        *leaderboard.baseline_participants(),
        Participant(candidate=candidate, on_failure=seeds.handle_failure),
    ]
    rounds = Rounds(evaluator, participants, cases=cases, step=step)
    while not rounds.are_enough:
        await rounds.measure_next()
    leaderboard.set_scores_from(rounds)


def _compare_through_best(task: Task, leaderboard: Leaderboard, candidate: ScoredCandidate) -> bool:
    """Compare a candidate with the baseline by way of the best, which has been measured beside both.

    That saves measuring, at the price of a wider interval. Return False if the scores have no ratios.
    """
    best = leaderboard.best
    with_best = candidate.measurement.beside.get(best.id)
    starts = dict.fromkeys([leaderboard.original, leaderboard.baseline])
    scores = [candidate.score, best.score, *(start.score for start in starts)]
    if not (with_best and with_best.interval) or min(*scores, with_best.score) <= 0:
        return False

    scale = with_best.score / best.score
    margin = _margin_of(with_best.interval, candidate.score / with_best.score)
    maximize = task.settings.direction == "maximize"
    beside = dict(candidate.measurement.beside)
    carried = {}
    for start in starts:
        score = start.score * scale
        error = start.measurement.error * scale
        if start is not best:
            whole_margin = math.hypot(margin, _margin_between(best, start))
            interval = gain_interval(candidate.score / score, whole_margin, higher_ratio_is_better=maximize)
            beside[start.id] = Comparison(score=score, error=error, pairs=0, interval=interval)
        carried[start] = {"score": score, "error": error, "has_varied": True}
    for start, update in carried.items():
        leaderboard.set_measurement(start, start.measurement.model_copy(update=update))
    leaderboard.set_measurement(candidate, candidate.measurement.model_copy(update={"beside": beside}))
    return True


def _margin_of(interval: tuple[float, float], ratio: float) -> float:
    """Return about half the width of a gain's interval, on the scale of the logarithm of its `ratio`."""
    low, high = interval
    return math.asinh((high - low) / (2 * ratio))


def _margin_between(leader: ScoredCandidate, start: ScoredCandidate) -> float:
    """Return the 95% margin of the logarithm of the ratio of two leaders' scores."""
    comparison = leader.measurement.beside.get(start.id)
    if comparison and comparison.interval:
        return _margin_of(comparison.interval, leader.score / start.score)
    error = math.hypot(leader.measurement.error / leader.score, start.measurement.error / start.score)
    return CLEAR_GAIN_IN_STANDARD_ERRORS * error  # wider than usual, as the errors rest on few repeats

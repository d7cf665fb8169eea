"""The statistics that tell a gain from noise. `make bench-noise` measures the same through whole runs."""

import random
import statistics

import pytest

from harness.research.evaluation.outliers import collapsed_scores
from harness.research.evaluation.significance import change_interval
from harness.research.evaluation.student_t import upper_tail
from tests.support.provider import ENGINEER, FALSIFIER
from tests.support.terminal import costing

NOISES = {
    "normal": lambda draw: draw.gauss(0, 1),
    "long tail": lambda draw: draw.expovariate(1),
    "coin": lambda draw: draw.choice([-1, 1]),
}


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_the_interval_of_a_change_holds_the_true_one_about_19_times_in_20(noise):
    draw = random.Random(1)
    bias = statistics.mean(noise(draw) for _ in range(20_000))

    def scores_around(true_score):
        return [true_score + noise(draw) - bias for _ in range(24)]

    intervals = [change_interval(scores_around(5), scores_around(10)) for _ in range(400)]
    assert 365 <= sum(low < -0.5 < high for low, high in intervals) <= 395


@pytest.mark.parametrize(
    ("scores", "others", "maximize", "collapsed"),
    [
        ([50, 5000], [100, 101], False, [5000]),
        ([50, 300], [100, 101], False, []),
        ([5, 5, 500], [100, 101], False, [500]),
        ([0.01, 0.01, 5], [0.1, 0.1, 4], False, []),
        ([500, 5, 0], [100, 101], True, [5, 0]),
        ([-0.5, -50], [-1, -1.1], True, [-50]),
        ([3, -0.5], [-0.01, 2], True, []),
    ],
)
def test_a_score_has_collapsed_if_it_is_ten_times_worse_than_the_others_worst(
    scores, others, maximize, collapsed
):
    assert collapsed_scores(scores, others, maximize=maximize) == collapsed


@pytest.mark.parametrize(
    ("t", "degrees", "tail"),
    [(4.303, 2, 0.025), (2.015, 5, 0.05), (2.228, 10, 0.025), (3.106, 11, 0.005), (3.485, 23, 0.001)],
)
def test_students_t_agrees_with_its_tables(t, degrees, tail):
    assert upper_tail(t, degrees) == pytest.approx(tail, rel=0.002)


def test_a_gain_far_smaller_than_the_seeds_luck_is_found_in_pairs_and_reported_at_its_true_size(
    terminal, provider
):
    luck = 'score = result["cost"] + 50 * int(os.environ["HARNESS_SEED"]) / 2**31'
    terminal.change("score.py", 'score = result["cost"]', luck)
    provider.script(ENGINEER, costing("100 + 0"), costing(99))
    result = terminal.run("--no-sandbox", generations=2).json
    assert terminal.fates[1] == "promoted"
    assert len(provider.sent_to(FALSIFIER)) == 1
    assert result["baseline_score"] - result["best_score"] == pytest.approx(1)
    assert "its score is the mean of 8," in " ".join(terminal.harness("report").out.split())

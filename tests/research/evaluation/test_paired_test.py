"""The sequential test, on simulated machines. `make bench-noise` measures it through whole runs."""

import math
import random

import pytest

from harness.research.evaluation.noise import Noise
from harness.research.evaluation.paired_test import PairedTest, Pairs

TEST = PairedTest(planned=24, tried=1)


def steady_machine(draw):
    while True:
        yield math.exp(draw.gauss(0, 0.05))


def noisy_machine(draw):
    while True:
        yield math.exp(draw.gauss(0, 0.15))


def busy_machine(draw):
    """Slowdowns that drift, with a heavy right tail, and bursts that last for several timings."""
    level = 0
    is_burst = False
    while True:
        level = 0.98 * level + draw.gauss(0, 0.015)
        is_burst = draw.random() < (0.8 if is_burst else 0.03)
        delay = draw.expovariate(1 / 0.3) if draw.random() < 0.08 else 0
        burst = draw.uniform(0.2, 0.6) if is_burst else 0
        yield math.exp(level + delay + burst + draw.gauss(0, 0.03))


def decide(next_pair, test=TEST, maximize=False):
    scores = []
    others = []
    verdict = None
    while verdict is None:
        score, other = next_pair(len(scores))
        scores.append(score)
        others.append(other)
        verdict = test.verdict(Pairs(scores=scores, others=others, maximize=maximize))
    return verdict


def share_confirmed(machine, gain, trials=100, test=TEST):
    slowdowns = machine(random.Random(1))

    def next_pair(number):
        pair = [next(slowdowns), next(slowdowns)]
        own, other = reversed(pair) if number % 2 else pair
        return own * (1 - gain), other

    return sum(decide(next_pair, test) for _ in range(trials)) / trials


@pytest.mark.parametrize("machine", [steady_machine, busy_machine])
def test_a_gain_of_7_percent_passes_9_times_in_10(machine):
    assert share_confirmed(machine, 0.07) >= 0.9


@pytest.mark.parametrize("machine", [steady_machine, busy_machine])
def test_no_gain_passes_less_than_1_time_in_20(machine):
    assert share_confirmed(machine, 0, trials=200) < 0.05


@pytest.mark.slow
def test_quick_evaluations_find_a_gain_of_7_percent_in_noise_of_15():
    quick = PairedTest.for_evaluations(0.4, 180, tried=1)
    assert share_confirmed(noisy_machine, 0.07, trials=30, test=quick) >= 0.9
    assert share_confirmed(noisy_machine, 0, trials=30, test=quick) < 0.05


@pytest.mark.parametrize(
    ("seconds", "noise", "pairs"),
    [(0.4, 0.03, 96), (0.4, 0.15, 768), (3, 0.15, 192), (7, 0.15, 96), (90, 0.15, 8)],
)
def test_more_pairs_are_taken_only_where_noise_needs_them_and_time_allows(seconds, noise, pairs):
    assert PairedTest.for_evaluations(seconds, 180, tried=1).max_pairs(noise) == pairs


def test_the_smallest_gain_that_it_names_passes_about_9_times_in_10():
    gain = 1 - math.exp(-TEST.smallest_gain(0.05, TEST.max_pairs()))
    assert 0.8 <= share_confirmed(steady_machine, gain) <= 0.97


@pytest.mark.parametrize("first_score", [0.01, 100])
def test_one_pair_settles_nothing(first_score):
    pairs = Pairs(scores=[first_score], others=[1], maximize=False, noise=Noise(squares=1e-3, degrees=30))
    assert PairedTest(planned=2, tried=1).verdict(pairs) is None


def test_a_gain_outlives_an_outlier_in_its_first_pair():
    assert decide(lambda number: (0.9 + number % 3 / 100 if number else 3, 1))


def test_a_program_that_usually_wins_but_loses_on_average_does_not_pass():
    assert not decide(lambda number: (3 if number % 10 == 9 else 0.95, 1))


def test_a_gain_on_only_some_seeds_passes():
    assert decide(lambda number: (1 if number % 4 else 0.5, 1))


@pytest.mark.parametrize(("score", "other"), [(-1, -2), (1, -1), (1, 0)])
def test_scores_need_not_be_positive(score, other):
    assert decide(lambda number: (score + number % 3 / 100, other), maximize=True)


@pytest.mark.parametrize(
    ("noise", "tried", "verdict"),
    [
        (Noise(squares=1e-3, degrees=10), 1, True),
        (Noise(squares=1e-3, degrees=10), 40, None),
        (Noise(), 1, None),
    ],
    ids=["known noise", "a late candidate", "unknown noise"],
)
def test_two_pairs_are_enough_only_for_a_gain_well_beyond_the_known_noise(noise, tried, verdict):
    pairs = Pairs(scores=[0.95, 0.95], others=[1, 1], maximize=False, noise=noise)
    assert PairedTest(planned=2, tried=tried).verdict(pairs) is verdict

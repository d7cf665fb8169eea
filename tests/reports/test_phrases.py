"""How scores are worded."""

import pytest

from harness.reports.phrases import describe_duration, describe_gain


@pytest.mark.parametrize(
    ("baseline", "best", "error", "text"),
    [
        (0.270412, 0.094621, 0.0071, "0.27 -> 0.0946 (-65%)"),
        (125.512, 125.488, 5, "125.512 -> 125.488 (-0.0191%)"),
        (0.270412, 0.270412, 0.01, "0.27, no gain"),
        (2.3167794065, 2.6359830849, 0, "2.3167794 -> 2.6359831 (+13.8%)"),
        (1.5, 0, 0.1, "1.5 -> 0 (-100%)"),
    ],
)
def test_a_score_has_the_digits_that_its_noise_allows_and_that_show_the_gain(baseline, best, error, text):
    assert describe_gain(baseline, best, error) == text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (-1, "0.0 s"),
        (4.24, "4.2 s"),
        (59.9, "59 s"),
        (60, "1 min"),
        (324, "5 min 24 s"),
        (93_900, "26 h 5 min"),
    ],
)
def test_a_length_of_time_has_the_units_that_the_dashboard_sorts_by(seconds, text):
    assert describe_duration(seconds) == text

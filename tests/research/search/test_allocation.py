"""The policy that shares dollars among engineers."""

from collections import Counter

from harness.research.search.allocation import Allocation, Choice

PRICES = {"strong": 1000, "cheap": 100}


def spend(allocation, dollars, gains, prices=PRICES):
    """Ask the first choice until the dollars are gone, and return what each engineer got."""
    spent = Counter()
    while spent.total() < dollars:
        name = allocation.rank()[0].engineer
        allocation.record(name, cost=prices[name], gain=gains.get(name, 0))
        spent[name] += prices[name] or 1
    return spent


def fill_lanes(allocation, lanes):
    names = []
    for _ in range(lanes):
        names.append(allocation.rank()[0].engineer)
        allocation.begin(names[-1])
    return names


def test_dollars_follow_gain_per_dollar_and_move_when_that_changes():
    allocation = Allocation(list(PRICES), width=4)
    first = spend(allocation, 50_000, {"strong": 0.001, "cheap": 0.001})
    assert first["cheap"] > 5 * first["strong"]
    spend(allocation, 80_000, {"strong": 0.001})
    later = spend(allocation, 50_000, {"strong": 0.001})
    assert later["strong"] > 5 * later["cheap"] > 0


def test_with_no_gain_the_dollars_are_shared_evenly():
    spent = spend(Allocation(list(PRICES), width=4), 100_000, {})
    assert 0.9 < spent["strong"] / spent["cheap"] < 1.1


def test_a_free_engineer_does_not_get_every_candidate():
    spent = spend(Allocation(list(PRICES), width=100), 10_000, {}, {"strong": 1000, "cheap": 0})
    assert 15 < spent["cheap"] / (spent["strong"] / 1000) < 25


def test_candidates_in_flight_count_so_that_lanes_do_not_pile_on_to_one():
    allocation = Allocation(list(PRICES), width=4)
    assert fill_lanes(allocation, 4) == ["strong", "cheap", "strong", "cheap"]
    allocation = Allocation(list(PRICES), width=16)
    allocation.record("strong", cost=1000, gain=0.1)
    allocation.record("cheap", cost=1000, gain=0)
    assert 10 <= fill_lanes(allocation, 16).count("strong") <= 13


def test_a_plateau_brings_in_the_engineer_that_was_left_out():
    allocation = Allocation(list(PRICES), width=1)
    allocation.record("strong", cost=1000, gain=0)
    allocation.record("cheap", cost=100, gain=0.1)
    allocation.record("strong", cost=1000, gain=0)
    for _ in range(30):  # which cost as much as three of the other's
        assert allocation.rank()[0] == Choice("cheap", "gain_per_dollar")
        allocation.record("cheap", cost=100, gain=0)
    assert allocation.rank()[0] == Choice("strong", "plateau")
    assert fill_lanes(allocation, 2) == ["strong", "cheap"]

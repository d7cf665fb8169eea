"""The benchmark of the allocation, on a few seeds."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.search import engineers
from benchmarks.search.simulation import Simulation
from benchmarks.search.worlds import CHANGES_MIDWAY, WORLDS

pytestmark = pytest.mark.slow


def test_the_allocation_meets_its_targets_and_one_that_ignores_gains_misses(capsys, monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        assert engineers.report_worlds(range(1000, 1010), pool)
        assert "MISS" not in capsys.readouterr().out
        monkeypatch.setattr(engineers, "by_gain_per_dollar", engineers.by_equal_dollars)
        assert not engineers.report_worlds(range(1000, 1004), pool)
        assert "MISS" in capsys.readouterr().out


def test_a_simulated_run_spends_its_budget():
    world = WORLDS[CHANGES_MIDWAY]
    simulation = Simulation(world, engineers.by_gain_per_dollar, seed=1000)
    simulation.run()
    assert sum(simulation.spent.values()) == pytest.approx(world.budget_usd, rel=0.02)

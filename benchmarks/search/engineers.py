"""The product's sharing of dollars among engineers, against each engineer alone, at equal dollars.

This measures the allocation, and not a model.
"""

import math
import statistics
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

from benchmarks.search.simulation import Chooser, Simulation
from benchmarks.search.worlds import CHANGES_MIDWAY, STRONG_OPENS_THE_WAY, WORLDS, World, variants_of
from harness.research.search.allocation import Allocation, Constants

TUNING_SEEDS = range(100)
"""The policy was chosen on these, in the three main worlds, with four lanes and with one."""
SEEDS = range(1000, 1200)
_SEEDS_FOR_VARIANTS = 40
_LEAST_SHARE_OF_BEST = 0.85
_STANDARD_ERRORS_IN_MARGIN = 1.96
_ABLATIONS = {
    "no fading": Constants(half_life=math.inf),
    "no bonus": Constants(bonus=1e-9),
    "no plateau rule": Constants(plateau=math.inf),
    "no least cost": Constants(least_cost=0),
}


def by_gain_per_dollar(allocation: Allocation) -> list[str]:
    return [choice.engineer for choice in allocation.rank()]


def by_equal_dollars(allocation: Allocation) -> list[str]:
    dollars = {
        name: account.total_cost + account.in_flight * account.mean_cost
        for name, account in allocation.accounts.items()
    }
    return sorted(dollars, key=dollars.__getitem__)


def only(name: str, _: Allocation) -> list[str]:
    return [name]


def play(world: World, choose: Chooser, constants: Constants | None, seed: int) -> float:
    """Return the share of the gap that one run closes."""
    simulation = Simulation(world, choose, seed, constants)
    simulation.run()
    return simulation.progress


@dataclass(frozen=True)
class Comparison:
    """The share of the gap that was closed on each seed: by our policy, and by each engineer alone."""

    ours: list[float]
    alone: dict[str, list[float]]

    @property
    def best_alone(self) -> list[float]:
        return max(self.alone.values(), key=statistics.mean)

    @property
    def share_of_best(self) -> float:
        return statistics.mean(self.ours) / statistics.mean(self.best_alone)

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval of `share_of_best`."""
        share = self.share_of_best
        residuals = [ours - share * best for ours, best in zip(self.ours, self.best_alone, strict=True)]
        error = statistics.stdev(residuals) / math.sqrt(len(residuals))
        return _STANDARD_ERRORS_IN_MARGIN * error / statistics.mean(self.best_alone)

    def meets_target(self, world_name: str) -> bool:
        if world_name == CHANGES_MIDWAY:
            return self.share_of_best > 1
        return self.share_of_best >= _LEAST_SHARE_OF_BEST

    def describe(self, world_name: str) -> str:
        verdict = "" if self.meets_target(world_name) else " MISS"
        return f"{self.share_of_best:4.0%} ± {self.margin:.0%}{verdict}"


@dataclass(frozen=True)
class Runs:
    """Plays worlds on some seeds, in a pool of processes."""

    seeds: range
    pool: Executor

    def play(self, world: World, choose: Chooser, constants: Constants | None = None) -> list[float]:
        return list(self.pool.map(partial(play, world, choose, constants), self.seeds, chunksize=10))

    def compare(self, world: World) -> Comparison:
        alone = {name: self.play(world, partial(only, name)) for name in ("strong", "cheap")}
        return Comparison(self.play(world, by_gain_per_dollar), alone)


def report_worlds(seeds: range, pool: Executor) -> bool:
    """Print the result in each main world, and return whether all met their targets."""
    runs = Runs(seeds, pool)
    print("Scripted engineers. This measures the allocation, not a model.")
    print(f"The mean share of the gap that is closed at equal dollars, on seeds {seeds[0]} to {seeds[-1]}.")
    if set(seeds) & set(TUNING_SEEDS):
        print(f"Seeds under {TUNING_SEEDS.stop} were used for tuning, so these figures flatter the policy.")
    print(f"Targets: {_LEAST_SHARE_OF_BEST:.0%} of the better engineer alone, and over 100% in the third.")
    print(f"{'':28}{'strong':>8}{'cheap':>8}{'halves':>8}{'ours':>8}  of the better alone")
    has_met_all = True
    for name, world in WORLDS.items():
        comparison = runs.compare(world)
        columns = [*comparison.alone.values(), runs.play(world, by_equal_dollars), comparison.ours]
        means = "".join(f"{statistics.mean(column):8.1%}" for column in columns)
        print(f"  {name:26}{means}  {comparison.describe(name)}", flush=True)
        has_met_all = has_met_all and comparison.meets_target(name)
    return has_met_all


def report_variants(seeds: range, pool: Executor) -> None:
    """Print the result in other worlds, and without each part of the policy. A miss here is only shown."""
    runs = Runs(seeds[:_SEEDS_FOR_VARIANTS], pool)
    print(f"\nVariants: ours as a share of the better engineer alone, on {len(runs.seeds)} seeds.")
    _print_row("", WORLDS)
    variants = {name: variants_of(world) for name, world in WORLDS.items()}
    for variant in variants[CHANGES_MIDWAY]:
        _print_row(variant, [runs.compare(variants[name][variant]).describe(name) for name in WORLDS])
    reverse = runs.compare(STRONG_OPENS_THE_WAY)
    _print_row("the strong one gains first", ["", "", reverse.describe(CHANGES_MIDWAY)])

    print("\nThe main worlds, with one part of the policy left out.")
    whole = {name: runs.compare(world) for name, world in WORLDS.items()}
    _print_row("the whole policy", [comparison.describe(name) for name, comparison in whole.items()])
    for part, constants in _ABLATIONS.items():
        cells = [
            replace(whole[name], ours=runs.play(world, by_gain_per_dollar, constants)).describe(name)
            for name, world in WORLDS.items()
        ]
        _print_row(part, cells)


def _print_row(title: str, cells: Iterable[str]) -> None:
    print(f"  {title:28}{''.join(f'{cell:28}' for cell in cells)}".rstrip(), flush=True)

"""Scripted engineers of unlike price and skill, and the worlds that they work in.

A task has a gap between its baseline and a perfect score. A gain closes a random share of what is left of
that gap, so returns diminish. In no world does the budget come near to closing it.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Engineer:
    """What an engineer's calls cost, and what they find."""

    usd: float
    """The mean cost of a call."""
    minutes: float
    """The mean time of a call with its evaluation."""
    chance: float
    """That a candidate beats its parent."""
    step: float
    """The mean share of the gap that a gain closes."""
    gains_from: float = 0
    gains_until: float = 1
    """It gains only on a parent that has closed a share of the gap between these two."""


@dataclass(frozen=True, kw_only=True)
class World:
    """A task, its engineers and its budget."""

    engineers: dict[str, Engineer]
    budget_usd: float = 100
    width: int = 4
    judges_usd: float = 0.30
    judges_minutes: float = 3
    refused_share: float = 0.15
    """Of the gains that the judges see."""
    gain_spread: float = 1
    """The standard deviation of the logarithm of a gain's size."""
    best_score: float = 0
    """The run starts from this plus 1. The higher it is, the faster relative gains shrink."""

    def score_at(self, progress: float) -> float:
        """The score of a program that has closed this share of the gap."""
        return self.best_score + 1 - progress

    def changing(self, name: str, **changes: float) -> "World":
        """Return a copy in which one engineer differs."""
        return replace(self, engineers={**self.engineers, name: replace(self.engineers[name], **changes)})


# A call of several turns on a top model, and one reply from a model at a fifth of its price.
_STRONG = Engineer(usd=0.80, minutes=8, chance=0.30, step=0.015)
_CHEAP = Engineer(usd=0.04, minutes=1.5, chance=0.06, step=0.015)
_BOTH_GAIN = World(engineers={"strong": _STRONG, "cheap": _CHEAP})

CHEAP_IS_ENOUGH = "the cheap one is enough"
ONLY_STRONG_GAINS = "only the strong one gains"
CHANGES_MIDWAY = "that changes midway"
WORLDS = {
    CHEAP_IS_ENOUGH: _BOTH_GAIN,
    ONLY_STRONG_GAINS: _BOTH_GAIN.changing("cheap", chance=0).changing("strong", step=0.03),
    CHANGES_MIDWAY: _BOTH_GAIN.changing("cheap", gains_until=0.35),
}


def _with_cheap_price(world: World, usd: float) -> World:
    """Scale the cheap engineer's chance with its price, so that it buys about as much for a dollar."""
    return world.changing("cheap", usd=usd, chance=world.engineers["cheap"].chance * usd / _CHEAP.usd)


def variants_of(world: World) -> dict[str, World]:
    """Return worlds like this one. But for the single lane, they had no part in choosing the policy."""
    small_steps = {name: replace(each, step=each.step / 3) for name, each in world.engineers.items()}
    large_steps = {name: replace(each, step=each.step * 5) for name, each in world.engineers.items()}
    rare = {
        name: replace(each, chance=each.chance / 4, step=each.step * 4)
        for name, each in world.engineers.items()
    }
    return {
        "a budget of $20": replace(world, budget_usd=20, engineers=large_steps),
        "a budget of $300": replace(world, budget_usd=300, engineers=small_steps),
        "one lane": replace(world, width=1),
        "16 lanes": replace(world, width=16),
        "prices 5 to 1": _with_cheap_price(world, 0.16),
        "prices 80 to 1": _with_cheap_price(world, 0.01),
        "judges at $1": replace(world, judges_usd=1),
        "a quarter as many gains": replace(world, engineers=rare),
        "gains of very unlike size": replace(world, gain_spread=1.75),
        "a score that levels off": replace(world, best_score=10),
        "a third, useless engineer": replace(
            world, engineers={**world.engineers, "useless": replace(_STRONG, usd=0.30, chance=0)}
        ),
    }


STRONG_OPENS_THE_WAY = _BOTH_GAIN.changing("cheap", gains_from=0.15)
"""The change the other way round: the cheap one gains only once the strong one has made a start."""

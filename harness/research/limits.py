"""How wide a search is, and what ends it other than money."""

import math
from dataclasses import dataclass

from harness.errors import ConfigError

MAX_WIDTH = 1000
WIDTH = 4
"""The default number of lanes."""
PATIENCE = 10
"""The generations without a gain before which no search ends, unless the user gives a patience."""


@dataclass(frozen=True)
class SearchLimits:
    """The checked limits of one search. Schedules store them, so the field names are fixed."""

    width: int
    """How many lanes run at once."""
    patience: int | None
    """How many generations without a gain end the search. With None, what they cost counts too."""
    generations: int | None = None
    """The most candidates that one lane makes."""
    minutes: float | None = None
    """The running time after which no candidate is begun."""

    def __post_init__(self) -> None:
        _require_positive_integer("width", self.width)
        if self.patience is not None:
            _require_positive_integer("patience", self.patience)
        if self.generations is not None:
            _require_positive_integer("generations", self.generations)
        if self.width > MAX_WIDTH:
            raise ConfigError(f"width is over the limit of {MAX_WIDTH:,}")
        minutes = self.minutes
        if minutes is not None and not (isinstance(minutes, int | float) and 0 < minutes < math.inf):
            raise ConfigError("minutes must be a number above zero")


def _require_positive_integer(name: str, value: int) -> None:
    if type(value) is not int or value < 1:  # `isinstance` would let a bool through
        raise ConfigError(f"{name} must be a whole number above zero")

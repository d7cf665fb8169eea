"""How wide a search is, and what ends it other than money."""

from dataclasses import dataclass

from harness.errors import ConfigError

MAX_WIDTH = 1000
WIDTH = 4
PATIENCE = 10


@dataclass(frozen=True)
class SearchLimits:
    width: int
    patience: int
    generations: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        counts = {"width": self.width, "patience": self.patience}
        if self.generations is not None:
            counts["generations"] = self.generations
        for name, number in counts.items():
            if type(number) is not int or number < 1:
                raise ConfigError(f"{name} must be a whole number above zero")
        if self.width > MAX_WIDTH:
            raise ConfigError(f"width is over the limit of {MAX_WIDTH:,}")
        if self.minutes is not None and not 0 < self.minutes < float("inf"):
            raise ConfigError("minutes must be a number above zero")

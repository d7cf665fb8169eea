"""What is known of a scorer's noise, pooled over the programs that it has measured more than once."""

import math
from collections.abc import Iterable

from pydantic import BaseModel


class Noise(BaseModel):
    """How much one program's score varies, as a share of that score. The journal stores it."""

    squares: float = 0
    """The sum of the squared relative deviations."""
    degrees: int = 0
    """The degrees of freedom of that sum. With none, nothing is known."""

    @property
    def deviation(self) -> float:
        """The relative standard deviation of one measurement."""
        return math.sqrt(self.squares / self.degrees) if self.degrees else 0

    @classmethod
    def within(cls, *, mean: float, error: float, repeats: int) -> "Noise":
        """The noise that one series of measurements shows, given its mean and that mean's standard error."""
        if not mean:
            return cls()
        return cls(squares=(error / mean) ** 2 * repeats * (repeats - 1), degrees=repeats - 1)

    @classmethod
    def between(cls, means: tuple[float, float], repeats: tuple[int, int]) -> "Noise":
        """The noise that two series of one program show by the gap between their means."""
        first, second = means
        if first * second <= 0:
            return cls()
        weight = 1 / repeats[0] + 1 / repeats[1]
        return cls(squares=math.log(first / second) ** 2 / weight, degrees=1)

    @classmethod
    def pooled(cls, parts: Iterable["Noise"]) -> "Noise":
        parts = list(parts)
        return cls(squares=sum(part.squares for part in parts), degrees=sum(part.degrees for part in parts))

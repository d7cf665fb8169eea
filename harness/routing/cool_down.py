"""Cool-downs, which limit the money that one fault can lose by coming back again and again."""

import time
from dataclasses import dataclass

_LONGEST_SECONDS = 1800


@dataclass
class CoolDown:
    """Counts the attempts in a row that were charged for and gave no reply, for one link or for one call."""

    losses: int = 0
    last_loss_at: float = 0

    def count_loss(self, started_at: float) -> None:
        """Count an attempt that began at `started_at`. Those that were in flight together count as one."""
        if started_at >= self.last_loss_at:
            self.losses += 1
        self.last_loss_at = time.monotonic()

    def is_over(self, first_seconds: float) -> bool:
        """Whether to try again. The second loss costs `first_seconds`, and each next one four times more."""
        if self.losses < 2:
            return True
        seconds: float = min(first_seconds * 4 ** (self.losses - 2), _LONGEST_SECONDS)
        return time.monotonic() >= self.last_loss_at + seconds

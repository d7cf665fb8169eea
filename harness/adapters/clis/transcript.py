"""Following a CLI while it runs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.adapters.clis.base import Cli
from harness.adapters.clis.login import BorrowedLogin
from harness.adapters.http.exchange import Document, parse_json

if TYPE_CHECKING:
    from harness.adapters.gateway.server import Served

LINGERED = "did not exit after its answer"
_LINGER_SECONDS = 1


@dataclass
class Transcript:
    """A CLI's output, read as it comes."""

    cli: Cli
    stall_seconds: float
    served: "Served | None"
    loan: BorrowedLogin | None
    on_output: Callable[[], None]
    lines: list[bytes] = field(default_factory=list)
    events: list[Document] = field(default_factory=list)
    _partial: bytes = b""
    _heard_at: float = field(default_factory=time.monotonic)
    _answered: bool = False

    def hear(self, output: bytes) -> str | None:
        """Gives a reason to end it, if there is one."""
        if self.loan:
            self.loan.take_back()  # now, since we may be killed before it ends
        if output:
            self._heard_at = time.monotonic()
            self.on_output()
        *lines, self._partial = (self._partial + output).split(b"\n")
        for line in lines:
            self.lines.append(line := self.loan.scrub(line) if self.loan else line)
            if isinstance(event := parse_json(line), dict):
                self.events.append(event)
                self._answered |= self.cli.is_last(event)
        quiet = time.monotonic() - self._heard_at
        if self._answered and quiet > _LINGER_SECONDS:
            return LINGERED
        if min(quiet, self.served.gateway.idle_seconds if self.served else quiet) > self.stall_seconds:
            return f"stalled: nothing happened for {self.stall_seconds:g} seconds"
        return None

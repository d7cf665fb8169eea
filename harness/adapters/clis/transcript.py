"""Collecting a CLI's output while it runs, and noticing when it has stalled."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from harness.adapters.clis.base import Cli
from harness.adapters.clis.events import RawEvent, parse_object
from harness.adapters.clis.login import BorrowedLogin
from harness.adapters.messages import DEFAULT_STALL_SECONDS
from harness.events.stream import heartbeat

if TYPE_CHECKING:
    from harness.adapters.gateway.server import GatewayServer

DID_NOT_EXIT = "did not exit after its answer"
"""The reason given for ending a CLI that has answered and lingers. It is not a failure."""
_LINGER_SECONDS = 1


class Transcript:
    """The output of one call of a CLI. A metered call has a gateway `server`, and any other has a `login`."""

    def __init__(
        self,
        cli: Cli,
        *,
        stall_seconds: float | None,
        server: "GatewayServer | None" = None,
        login: BorrowedLogin | None = None,
    ) -> None:
        self.server = server
        self.login = login
        self.lines: list[bytes] = []
        """Every whole line so far, with the login's tokens redacted."""
        self.events: list[RawEvent] = []
        """The lines that are JSON objects."""
        self._cli = cli
        self._stall_seconds = stall_seconds or DEFAULT_STALL_SECONDS
        self._partial_line = b""
        self._last_output_at = time.monotonic()
        self._has_answered = False
        self._is_waiting_for_us = False

    def feed(self, output: bytes) -> str | None:
        """Take new output, which may be empty. Returns a reason to end the CLI, if there is one."""
        if self.login:
            self.login.save_refreshed_tokens()  # now, since we may be killed before the CLI ends
        if output:
            self._last_output_at = time.monotonic()
            heartbeat()
        *lines, self._partial_line = (self._partial_line + output).split(b"\n")
        for line in lines:
            self._add_line(line)
        return self._reason_to_end()

    @contextmanager
    def waiting_for_us(self) -> Iterator[None]:
        """Within the block, the CLI waits for an evaluation, and its silence is no stall."""
        self._is_waiting_for_us = True
        try:
            yield
        finally:
            self._is_waiting_for_us = False
            self._last_output_at = time.monotonic()

    def finish(self) -> None:
        """Take a last line that has no line break."""
        self.feed(b"\n")

    def redact(self, output: bytes) -> bytes:
        return self.login.redact(output) if self.login else output

    def _add_line(self, line: bytes) -> None:
        line = self.redact(line)
        self.lines.append(line)
        event = parse_object(line)
        if event is None:
            return
        self.events.append(event)
        if self._cli.is_final_event(event):
            self._has_answered = True

    def _reason_to_end(self) -> str | None:
        idle_seconds = time.monotonic() - self._last_output_at
        if self._has_answered and idle_seconds > _LINGER_SECONDS:
            return DID_NOT_EXIT
        if self.server:  # a CLI that waits on a request has not stalled
            idle_seconds = min(idle_seconds, self.server.gateway.idle_seconds)
        if idle_seconds > self._stall_seconds and not self._is_waiting_for_us:
            return f"stalled: nothing happened for {self._stall_seconds:g} seconds"
        return None

"""Notices that a run is waiting for a provider, and that it has gone on."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness.events.types import Event, WaitEnded, Waiting
from harness.reports.phrases import describe_duration, describe_wait
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices

_QUIET_SECONDS = 1800


@asynccontextmanager
async def notices_of_waits(run: RunContext, notices: Notices) -> AsyncIterator[None]:
    """Send a notice of each wait that begins or ends within the block."""
    with run.events.subscribe(_WaitNotices(notices, run.id).update):
        yield


class _WaitNotices:
    """A subscriber to a run's events. A provider that comes and goes gets one notice each half hour."""

    def __init__(self, notices: Notices, run_id: str) -> None:
        self._notices = notices
        self._run_id = run_id
        self._sent_at: dict[str, float] = {}
        """When each role's last notice of a wait was sent."""
        self._announced: set[int] = set()

    def update(self, event: Event) -> None:
        match event:
            case Waiting() if event.wait not in self._announced and self._is_due(event.role):
                self._announced.add(event.wait)
                self._sent_at[event.role] = time.monotonic()
                news = describe_wait(event.role, since=event.since, until=event.until, cause=event.detail)
                self._notices.send("waiting", self._run_id, f"in run {self._run_id}, {news}")
            case WaitEnded(outcome="recovered") if event.wait in self._announced:
                news = f"the {event.role} is back after {describe_duration(event.seconds)}"
                self._notices.send("wait_ended", self._run_id, f"run {self._run_id} goes on: {news}")

    def _is_due(self, role: str) -> bool:
        return time.monotonic() > self._sent_at.get(role, -math.inf) + _QUIET_SECONDS

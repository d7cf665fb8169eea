"""Following running searches from outside their processes, by reading their logs."""

import threading
from collections import deque
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from harness.events.reader import LoggedEvent, LogReader
from harness.ledger.runs import RunRow
from harness.reports.views.progress import Progress

_LINES_KEPT = 30
_FIRST_BYTES_READ = 32_000
_GROWTH = 4


@dataclass
class Activity:
    """What a run has been doing since it last started, by its log."""

    progress: Progress = field(default_factory=Progress)
    latest_lines: deque[LoggedEvent] = field(default_factory=lambda: deque(maxlen=_LINES_KEPT))
    """The latest of the events that the run also printed."""


class _RunFollower:
    """Folds the events of one run into its activity."""

    def __init__(self, folder: Path, resumed_at: float | None, *, last_bytes: int) -> None:
        self.resumed_at = resumed_at
        self.activity = Activity()
        self.log = LogReader(folder, last_bytes=last_bytes)

    def catch_up(self) -> None:
        # The ledger is the record, so a log that cannot be read must not take the page down with it.
        with suppress(OSError):
            for logged in self.log.read_new():
                # A resumed run appends to its log, and the earlier events are of lanes that are gone.
                if logged.at.timestamp() >= (self.resumed_at or 0):
                    self.activity.progress.update(logged.event, logged.at.timestamp())
                    if logged.event.level() != "debug":
                        self.activity.latest_lines.append(logged)


class ActivityTracker:
    """Keeps the activity of each run that is being viewed, so that an update reads only the new events."""

    def __init__(self) -> None:
        self._followers: dict[str, _RunFollower] = {}
        self._lock = threading.Lock()  # requests are served by several threads

    def activity_of(self, run: RunRow, folder: Path) -> Activity | None:
        """Return what a run is doing, or None if it is not running. `folder` is the run's own."""
        with self._lock:
            if run.status != "running":
                self._followers.pop(run.id, None)
                return None
            follower = self._followers.get(run.id)
            if follower is None or follower.resumed_at != run.resumed_at:
                follower = self._followers[run.id] = _follow(run, folder)
            follower.catch_up()
            return deepcopy(follower.activity)


def _follow(run: RunRow, folder: Path) -> _RunFollower:
    """Begin to follow a run, from only as far back in its log as it takes to hear from every lane."""
    lanes = set(range(1, run.reported_settings.width + 1))
    last_bytes = _FIRST_BYTES_READ
    while True:
        follower = _RunFollower(folder, run.resumed_at, last_bytes=last_bytes)
        follower.catch_up()
        if lanes <= follower.activity.progress.lanes.keys() or not follower.log.skipped:
            return follower
        last_bytes *= _GROWTH

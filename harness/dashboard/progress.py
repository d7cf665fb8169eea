"""Following running searches from outside their processes, by reading their logs."""

import threading
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from harness.events.reader import LogReader
from harness.ledger.runs import RunRow
from harness.reports.views.progress import Progress


class _RunFollower:
    """Folds the events of one run into its progress, from the time that the run was last resumed."""

    def __init__(self, folder: Path, resumed_at: float | None) -> None:
        self.resumed_at = resumed_at
        self.progress = Progress()
        self._log = LogReader(folder)

    def catch_up(self) -> None:
        # The ledger is the record, so a log that cannot be read must not take the report down with it.
        with suppress(OSError):
            for logged in self._log.read_new():
                # A resumed run appends to its log, and the earlier events are of lanes that are gone.
                if logged.at.timestamp() >= (self.resumed_at or 0):
                    self.progress.update(logged.event)


class ProgressTracker:
    """Keeps the progress of each run that is being viewed, so that a refresh reads only the new events."""

    def __init__(self) -> None:
        self._followers: dict[str, _RunFollower] = {}
        self._lock = threading.Lock()  # requests are served by several threads

    def progress_of(self, run: RunRow, folder: Path) -> Progress | None:
        """Return where a run stands now, or None if it is not running. `folder` is the run's own."""
        with self._lock:
            if run.status != "running":
                self._followers.pop(run.id, None)
                return None
            follower = self._followers.get(run.id)
            if follower is None or follower.resumed_at != run.resumed_at:
                follower = _RunFollower(folder, run.resumed_at)
                self._followers[run.id] = follower
            follower.catch_up()
            return deepcopy(follower.progress)

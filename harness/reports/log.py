"""Events go to the run's log as JSON, and those that matter to stderr as plain lines."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import structlog
from structlog.typing import EventDict

from harness.text import both_ends, format_score, one_line

_ONLY_IN_THE_FILE = ("event", "level", "timestamp", "run", "step", "detail", "exception")


def log_to_stderr() -> None:
    """For what happens outside any run."""
    _configure(lambda _: None, rehearsal=False)


@contextmanager
def logging_to(path: Path, run_id: str, rehearsal: bool) -> Iterator[None]:
    def store(event: EventDict) -> None:
        file.write(json.dumps({"run": run_id, "rehearsal": rehearsal, **event}).encode() + b"\n")

    with path.open("ab", buffering=0) as file:
        _configure(store, rehearsal)
        try:
            yield
        finally:
            log_to_stderr()


def _configure(store: Callable[[EventDict], None], rehearsal: bool) -> None:
    def write(_: object, level: str, event: EventDict) -> NoReturn:
        # The ledger is the record. A full disk or a closed terminal must not break a call in flight.
        with suppress(OSError):
            store(event)
        if level != "debug":
            with suppress(OSError):
                print(_plain_line(event, rehearsal), file=sys.stderr, flush=True)
        raise structlog.DropEvent

    steps = structlog.processors
    structlog.configure([steps.add_log_level, steps.TimeStamper("iso"), steps.format_exc_info, write])


def _plain_line(event: EventDict, rehearsal: bool) -> str:
    facts = [
        f"{key}={format_score(value) if isinstance(value, float) else value}"
        for key, value in event.items()
        if key not in _ONLY_IN_THE_FILE and value is not None
    ]
    level = "" if event["level"] == "info" else f"{event['level']}:"
    words = [time.strftime("%H:%M:%S"), "rehearsal" if rehearsal else "", level, event["event"], *facts]
    detail = both_ends(event.get("detail", ""), 160 if event["level"] == "info" else 500)
    return one_line(" ".join(words), 1000) + (f" | {detail}" if detail else "")

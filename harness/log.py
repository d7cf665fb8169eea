"""Events go to the run's log as JSON, and those that matter to stderr as plain lines."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NoReturn

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from harness.text import both_ends, format_score, one_line

_ONLY_IN_THE_FILE = ("event", "level", "timestamp", "run", "step", "detail", "exception")
_current_run: ContextVar[str | None] = ContextVar("run", default=None)
_writers: dict[str | None, Callable[[EventDict], None]] = {}


@contextmanager
def logging_to(path: Path, run_id: str, rehearsal: bool) -> Iterator[None]:
    def write(event: EventDict) -> None:
        # The ledger is the record. A full disk must not break a call in flight.
        with suppress(OSError):
            file.write(json.dumps({"run": run_id, "rehearsal": rehearsal, **event}).encode() + b"\n")
        _show(event, rehearsal)

    with path.open("ab", buffering=0) as file:
        _writers[run_id] = write
        token = _current_run.set(run_id)
        try:
            yield
        finally:
            _current_run.reset(token)
            del _writers[run_id]


def _deliver(_: object, __: str, event: EventDict) -> NoReturn:
    _writers.get(event.get("run") or _current_run.get(), _show)(event)
    raise structlog.DropEvent


def _show(event: EventDict, rehearsal: bool = False) -> None:
    if event["level"] != "debug":
        with suppress(OSError):  # the terminal may have closed
            print(_plain_line(event, rehearsal), file=sys.stderr, flush=True)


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


# Our own, so that a program that imports us keeps its settings for structlog.
log: FilteringBoundLogger = structlog.make_filtering_bound_logger(0)(
    None,  # type: ignore[call-arg]
    [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
        _deliver,
    ],
    {},
)

"""The log: events as JSON lines in the run's folder, and as plain lines on stderr.

structlog renders both. Each logger is built here, so a program that imports harness keeps its own
structlog settings.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import structlog
from structlog.processors import JSONRenderer, TimeStamper, add_log_level
from structlog.typing import EventDict, WrappedLogger

from harness.events.types import Event, Heartbeat, Remark
from harness.text import both_ends, format_score, one_line

LOG_FILE = "log.jsonl"
_LINE_CHARACTERS = 1000
_DETAIL_CHARACTERS = 160
_WARNING_DETAIL_CHARACTERS = 500


@contextmanager
def open_log(folder: Path, run_id: str, rehearsal: bool) -> Iterator[Callable[[Event], None]]:
    """Open a run's log file. Gives the function that writes an event there and prints it."""
    with (folder / LOG_FILE).open("ab", buffering=0) as file:
        logger = structlog.BoundLogger(
            structlog.BytesLogger(file),
            processors=[add_log_level, TimeStamper("iso"), JSONRenderer(_to_json)],
            context={"run": run_id, "rehearsal": rehearsal},
        )

        def write(event: Event) -> None:
            if isinstance(event, Heartbeat):
                return
            # The ledger is the record, so a full disk here must not break a call in flight.
            with suppress(OSError):
                getattr(logger, event.level())(event.headline(), type=type(event).__name__, **_keys_of(event))
            print_event(event, rehearsal)

        yield write


def print_event(event: Event, rehearsal: bool = False) -> None:
    """Print an event on stderr as one line, unless it is only for the log file."""
    if event.level() == "debug":
        return
    logger = structlog.BoundLogger(
        structlog.WriteLogger(sys.stderr),  # looked up each time, since the live panel replaces it
        processors=[TimeStamper("%H:%M:%S", utc=False), _render_line],
        context={"rehearsal": rehearsal},
    )
    with suppress(OSError):  # the terminal may have closed
        getattr(logger, event.level())(describe_event(event))


def describe_event(event: Event) -> str:
    """For example: `warning: attempt failed role=engineer attempt=1 | the server sent 503`."""
    level = event.level()
    words = [event.headline()] if level == "info" else [f"{level}:", event.headline()]
    for key, value in event.highlights().items():
        if value is not None:
            words.append(f"{key}={format_score(value) if isinstance(value, float) else value}")
    line = one_line(" ".join(words), _LINE_CHARACTERS)
    limit = _DETAIL_CHARACTERS if level == "info" else _WARNING_DETAIL_CHARACTERS
    detail = both_ends(getattr(event, "detail", ""), limit)
    return f"{line} | {detail}" if detail else line


def _keys_of(event: Event) -> dict[str, object]:
    if isinstance(event, Remark):
        return {**event.facts, "detail": event.detail}
    return vars(event)


def _to_json(entry: EventDict, **options: Any) -> bytes:
    return json.dumps(entry, **options).encode()


def _render_line(_logger: WrappedLogger, _level: str, entry: EventDict) -> str:
    return f"{entry['timestamp']} {'rehearsal ' if entry['rehearsal'] else ''}{entry['event']}"

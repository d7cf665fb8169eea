"""Sending events. `emit` finds the stream of the run that the current asyncio task belongs to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from harness.events.log import print_event
from harness.events.types import Event, Heartbeat, Remark

Subscriber = Callable[[Event], None]


class EventStream:
    """Passes each event of one run to its subscribers, in the order in which they subscribed."""

    def __init__(self) -> None:
        self._subscribers: list[Subscriber] = []

    @contextmanager
    def subscribe(self, subscriber: Subscriber) -> Iterator[None]:
        """Call `subscriber` with each event, for as long as the block lasts. It must not raise."""
        self._subscribers.append(subscriber)
        try:
            yield
        finally:
            self._subscribers.remove(subscriber)

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """Make `emit` use this stream, within the block and in every task that the block starts."""
        token = _current_stream.set(self)
        try:
            yield
        finally:
            _current_stream.reset(token)

    @property
    def has_subscribers(self) -> bool:
        return bool(self._subscribers)

    def publish(self, event: Event) -> None:
        for subscriber in self._subscribers:
            subscriber(event)


_current_stream: ContextVar[EventStream | None] = ContextVar("events", default=None)


def emit(event: Event) -> None:
    """Publish an event to the current run. Outside a run, or after its end, the event is only printed."""
    stream = _current_stream.get()
    if stream and stream.has_subscribers:
        stream.publish(event)
    else:
        print_event(event)


def inform(message: str, detail: str = "", **facts: object) -> None:
    """Tell the user something. `facts` are short values, and `detail` is a sentence or some output."""
    emit(Remark(severity="info", message=message, detail=detail, facts=facts))


def warn(message: str, detail: str = "", **facts: object) -> None:
    """Like `inform`, for something that the user may need to act on."""
    emit(Remark(severity="warning", message=message, detail=detail, facts=facts))


def note(message: str, detail: str = "", **facts: object) -> None:
    """Like `inform`, but only for the log file."""
    emit(Remark(severity="debug", message=message, detail=detail, facts=facts))


def heartbeat() -> None:
    """Show that the run is still working."""
    emit(Heartbeat())

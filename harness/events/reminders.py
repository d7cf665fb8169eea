"""Saying now and then that long work goes on, so that a log does not look hung."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from harness.events.stream import inform


@contextmanager
def reminding_of(activity: str, *, every_seconds: int) -> Iterator[None]:
    """Log "still `activity`" at intervals, for as long as the block lasts."""

    async def remind() -> None:
        for number in count(1):
            await asyncio.sleep(every_seconds)
            inform(f"still {activity}", seconds=number * every_seconds)

    reminders = asyncio.create_task(remind())
    try:
        yield
    finally:
        reminders.cancel()

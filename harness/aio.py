"""Ways to wait that asyncio lacks."""

import asyncio
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T]) -> T:
    """Wait until `work` has finished, even if we are cancelled, and only then pass the cancellation on."""
    future = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    result = future.result()
    if cancelled:
        raise cancelled
    return result


async def cancelled_by(event: asyncio.Event, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Run `work`, but cancel it if `event` is set first. Returns its task, which has ended either way."""
    working = asyncio.create_task(work)
    waiting = asyncio.create_task(event.wait())
    try:
        await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
        working.cancel()
        await uninterrupted(asyncio.wait([working, waiting]))
    return working


class ChangeSignal:
    """An event that can fire many times. To miss no change, take `next` before looking at the state."""

    def __init__(self) -> None:
        self.next = asyncio.Event()

    def announce(self) -> None:
        """Wake everyone who is waiting for a change."""
        self.next.set()
        self.next = asyncio.Event()

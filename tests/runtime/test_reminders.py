"""Long work says that it goes on."""

import asyncio

from harness.events.reminders import reminding_of
from harness.events.stream import EventStream


async def test_reminders_repeat_until_the_work_ends():
    stream = EventStream()
    events = asyncio.Queue()
    with stream.as_current(), stream.subscribe(events.put_nowait):
        with reminding_of("confirming", every_seconds=0):
            assert [(await events.get()).message for _ in range(2)] == ["still confirming"] * 2
        count = events.qsize()
        for _ in range(5):
            await asyncio.sleep(0)
        assert events.qsize() == count

"""Following a metered request's response as it arrives."""

import math
from collections.abc import Awaitable, Callable, Mapping

from harness.adapters.http.client import ResponseListener
from harness.adapters.http.events import StreamLine
from harness.adapters.http.formats.reading import ReplyReader
from harness.adapters.messages import DEFAULT_STALL_SECONDS
from harness.text import one_line

Relay = Callable[[list[StreamLine]], Awaitable[None]]
"""A function that passes on the whole lines of a stream as they arrive."""


class ReplyProgress(ResponseListener):
    """Reports a generation's id as soon as it is known, and decides when silence begins to count.

    Many servers send nothing while a model reads or thinks, and a request that is given up is still billed.
    So unless the server `sends_keep_alives`, or the user has set `stall_seconds`, silence counts only once
    the answer's text has begun. With tools it never does: after some text, a server may hold back a long call
    until it is whole.
    """

    def __init__(
        self,
        reader: ReplyReader,
        *,
        on_generation_id: Callable[[str], None],
        stall_seconds: float | None,
        sends_keep_alives: bool,
        relay: Relay | None,
    ) -> None:
        self.generation_id: str | None = None
        self._stall_seconds_in_answer = stall_seconds or DEFAULT_STALL_SECONDS
        self.stall_seconds = self._stall_seconds_in_answer if stall_seconds or sends_keep_alives else math.inf
        self._reader = reader
        self._on_generation_id = on_generation_id
        self._relay = relay

    def on_headers(self, headers: Mapping[str, str]) -> None:
        if generation_id := headers.get("x-generation-id"):
            self._note_id(one_line(generation_id))

    async def on_lines(self, lines: list[StreamLine]) -> None:
        for _, event in lines:
            if event is None:
                continue
            if not self.generation_id:
                self._note_id(self._reader.generation_id_in(event))
            awaits_text = self.stall_seconds != self._stall_seconds_in_answer and not self._reader.has_tools
            if awaits_text and self._reader.has_answer_text(event):
                self.stall_seconds = self._stall_seconds_in_answer
        if self._relay:
            await self._relay(lines)

    def _note_id(self, generation_id: str | None) -> None:
        if generation_id:
            self.generation_id = generation_id
            self._on_generation_id(generation_id)

"""Putting together the blocks of a reply with tools, in Anthropic's Messages format."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict

from harness.adapters.documents import Document
from harness.adapters.http.formats.reading import ResponseModel
from harness.adapters.http.formats.turns import arguments_object, note_for, read_calls, turn_reply
from harness.adapters.messages import ModelReply


class Block(ResponseModel):
    """A block of content. Every field goes back, known or not."""

    model_config = ConfigDict(extra="allow")

    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    """An object, or from a stream, JSON text."""


class _Delta(ResponseModel):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None


class _BlockStart(ResponseModel):
    index: int
    content_block: Block


class _BlockDelta(ResponseModel):
    index: int
    delta: _Delta


def join_blocks(events: Sequence[Document]) -> list[Block]:
    """Join a stream's events into whole blocks."""
    starts = [_BlockStart.model_validate(it) for it in events if it.get("type") == "content_block_start"]
    deltas: dict[int, list[_Delta]] = defaultdict(list)
    for event in events:
        if event.get("type") == "content_block_delta":
            piece = _BlockDelta.model_validate(event)
            deltas[piece.index].append(piece.delta)
    return [_join_block(start.content_block, deltas[start.index]) for start in starts]


def to_turn(blocks: Sequence[Block], *, truncated: bool, has_ended: bool) -> ModelReply:
    """Make the reply. Claude may end its turn with nothing, and would do so again if simply asked again."""
    calls = read_calls((block.id, block.name, block.input) for block in blocks if block.type == "tool_use")
    text = "".join(block.text or "" for block in blocks if block.type == "text")
    next_calls = iter(calls)
    content = []
    for block in blocks:
        fields = block.model_dump(exclude_unset=True)
        if block.type == "tool_use":
            call = next(next_calls)
            fields |= {"id": call.id, "name": call.name, "input": arguments_object(call)}
        is_blank = block.type == "text" and not (block.text or "").strip()
        is_unsigned = truncated and block.type == "thinking" and not block.signature
        if not (is_blank or is_unsigned):  # the API refuses either
            content.append(fields)
    if not (calls or text.strip()):
        content.append({"type": "text", "text": note_for(truncated=truncated)})
    native = [{"role": "assistant", "content": content}]
    return turn_reply(text, calls, native, truncated=truncated, may_be_empty=has_ended)


def _join_block(start: Block, deltas: Sequence[_Delta]) -> Block:
    fields: Document = {}
    for name in ("text", "thinking", "signature"):
        if joined := "".join(getattr(delta, name) or "" for delta in deltas):
            fields[name] = (getattr(start, name) or "") + joined
    if arguments := "".join(delta.partial_json or "" for delta in deltas):
        fields["input"] = arguments
    return start.model_copy(update=fields)

"""Putting together the tool calls and the reasoning of a reply in the Chat Completions format."""

from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict

from harness.adapters.documents import Document
from harness.adapters.http.formats.reading import ResponseModel
from harness.adapters.http.formats.turns import arguments_text, read_calls
from harness.adapters.messages import ToolCall

# The fields of a reasoning detail that a stream sends a piece at a time.
_DETAIL_TEXTS = ("text", "summary")


class _Function(ResponseModel):
    name: str | None = None
    arguments: Any = None
    """JSON text, though a few servers give the object itself."""


class ChatToolCall(ResponseModel):
    """A call, or in a stream the next piece of one."""

    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Document | None = None
    """Where Google's compatible server puts a thought signature."""


class ReasoningDetail(ResponseModel):
    """One of OpenRouter's blocks of reasoning, or a piece of one. Every field goes back, known or not."""

    model_config = ConfigDict(extra="allow")

    type: str | None = None
    index: int | None = None
    format: str | None = None
    text: str | None = None
    summary: str | None = None
    signature: str | None = None
    data: str | None = None

    @property
    def lacks_signature(self) -> bool:
        """Whether this is Claude's thinking without the signature that ends it, which Claude would refuse."""
        is_claudes = (self.format or "").startswith("anthropic")
        return is_claudes and self.type == "reasoning.text" and not self.signature


def join_calls(pieces: Sequence[ChatToolCall]) -> list[ChatToolCall]:
    """Join a stream's pieces into whole calls. Some servers give every call the index 0, or none."""
    groups: list[list[ChatToolCall]] = []
    open_groups: dict[int | None, list[ChatToolCall]] = {}
    for piece in pieces:
        group = open_groups.get(piece.index)
        if group is None and piece.index is None and groups:
            group = groups[-1]
        if group is None or _begins_another(piece, group):
            group = open_groups[piece.index] = []
            groups.append(group)
        group.append(piece)
    return [_join_call(group) for group in groups]


def join_details(pieces: Sequence[ReasoningDetail]) -> list[ReasoningDetail]:
    """Join a stream's pieces into whole blocks. Gemini uses one index for two types."""
    blocks: list[Document] = []
    open_blocks: dict[tuple[int | None, str | None], Document] = {}
    for piece in pieces:
        fields = piece.model_dump(exclude_unset=True)
        block = open_blocks.get((piece.index, piece.type))
        # Encrypted data comes whole, and a signature ends its block.
        if block is None or block.get("data") or (block.get("signature") and piece.text):
            open_blocks[piece.index, piece.type] = fields
            blocks.append(fields)
            continue
        for name, value in fields.items():
            if value:
                block[name] = (block.get(name) or "") + value if name in _DETAIL_TEXTS else value
    return [ReasoningDetail.model_validate(block) for block in blocks]


def calls_and_native(whole_calls: Sequence[ChatToolCall]) -> tuple[list[ToolCall], list[Document]]:
    """Return a reply's calls, and the same as they are sent back."""
    functions = [call.function or _Function() for call in whole_calls]
    calls = read_calls(
        (call.id, function.name, function.arguments)
        for call, function in zip(whole_calls, functions, strict=True)
    )
    native = []
    for call, source in zip(calls, whole_calls, strict=True):
        function = {"name": call.name, "arguments": arguments_text(call)}
        extra = {"extra_content": source.extra_content} if source.extra_content else {}
        native.append({"id": call.id, "type": "function", "function": function, **extra})
    return calls, native


def _begins_another(piece: ChatToolCall, group: list[ChatToolCall]) -> bool:
    """Whether a piece is of a new call. Some servers repeat the id or the name in every piece of one."""
    first_id = next((earlier.id for earlier in group if earlier.id), None)
    if piece.id and first_id and piece.id != first_id:
        return True
    if not (piece.function and piece.function.name and piece.function.arguments):
        return False
    so_far = _join_call(group).function
    assert so_far
    is_complete = not isinstance(so_far.arguments, str) or _is_whole_object(so_far.arguments)
    return bool(so_far.name) and is_complete


def _is_whole_object(arguments: str) -> bool:
    return arguments.rstrip().endswith("}") and arguments_text(ToolCall("", "", arguments)) == arguments


def _join_call(group: list[ChatToolCall]) -> ChatToolCall:
    functions = [piece.function for piece in group if piece.function]
    pieces = [function.arguments for function in functions if function.arguments is not None]
    objects = [piece for piece in pieces if not isinstance(piece, str)]
    return ChatToolCall(
        id=next((piece.id for piece in group if piece.id), None),
        function=_Function(
            name=next((function.name for function in functions if function.name), None),
            arguments=objects[0] if objects else "".join(pieces),
        ),
        extra_content=next((piece.extra_content for piece in group if piece.extra_content), None),
    )

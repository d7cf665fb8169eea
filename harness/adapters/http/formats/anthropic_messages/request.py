"""Writing our own requests in Anthropic's Messages format."""

import re
from collections.abc import Sequence

from harness.adapters.documents import Document
from harness.adapters.http.formats.turns import CACHE_MARK, function_of
from harness.adapters.links import Link
from harness.adapters.messages import Attachment, Message, ModelRequest, Part, PastTurn, Text, ToolResult
from harness.errors import UnavailableError

_BEFORE_ADAPTIVE_THINKING = re.compile(r"claude-(\w+-)?(3|4(-[0-5])?)(-\d{8}|-\D|$)")
# A mark finds only a cache entry within 20 blocks of it, so the last request's mark is repeated.
# With the brief's two, that makes four, which is the most that the API takes.
_MARKED_TURNS = 2


def write_request(link: Link, request: ModelRequest) -> Document:
    """Write a request's body, without its output limit or its turns."""
    messages = [_message(message) for message in request.with_cacheable_brief().messages]
    body: Document = {"model": link.model, "system": request.system, "messages": messages, "stream": True}
    if request.tools:
        body["tools"] = [function_of(tool, "input_schema") for tool in request.tools]
    if output_config := _output_config(link, request):
        body["output_config"] = output_config
    if link.effort and not _BEFORE_ADAPTIVE_THINKING.match(link.model):
        body["thinking"] = {"type": "adaptive"}
    return body


def append_turns(body: Document, turns: Sequence[PastTurn]) -> list[Document]:
    """Add a conversation's turns to a body, and return the messages that they became."""
    messages: list[Document] = []
    for index, turn in enumerate(turns):
        blocks = [_result(result) for result in turn.results]
        if turn.reminder:
            blocks.append({"type": "text", "text": turn.reminder})
        if index >= len(turns) - _MARKED_TURNS:
            blocks[-1] |= CACHE_MARK
        messages += [*turn.reply.native, {"role": "user", "content": blocks}]
    body["messages"] += messages
    return messages


def _result(result: ToolResult) -> Document:
    block = {"type": "tool_result", "tool_use_id": result.call.id, "content": result.text}
    return block | {"is_error": result.is_error}


def _output_config(link: Link, request: ModelRequest) -> Document:
    if link.effort in ("none", "minimal"):
        raise UnavailableError(f"Anthropic has no effort {link.effort}; its lowest is low")
    config: Document = {}
    if request.schema:
        config["format"] = {"type": "json_schema", "schema": request.schema}
    if link.effort:
        config["effort"] = link.effort
    return config


def _message(message: Message) -> Document:
    return {"role": message.role, "content": [_block(part) for part in message.parts]}


def _block(part: Part) -> Document:
    if not isinstance(part, Text):
        return _attachment(part)
    block: Document = {"type": "text", "text": part.text}
    if part.cacheable:
        block |= CACHE_MARK
    return block


def _attachment(file: Attachment) -> Document:
    if not file.media_type.startswith(("image/", "application/pdf")):
        raise UnavailableError(f"it takes no {file.media_type}")
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    return {"type": "image" if file.media_type.startswith("image/") else "document", "source": source}

"""Writing our own requests in the Chat Completions format."""

from collections.abc import Sequence

from pydantic_core import to_json

from harness.adapters.documents import Document
from harness.adapters.http.formats.turns import CACHE_MARK, function_of
from harness.adapters.links import JsonMode, Link
from harness.adapters.messages import Attachment, Message, ModelRequest, Part, PastTurn, Text


def write_request(
    link: Link, request: ModelRequest, *, json_mode: JsonMode | None, mark_cache: bool = False
) -> Document:
    """Write a request's body, without its output limit or its turns.

    `json_mode` is how the server can be held to a schema, if it can. `mark_cache` marks where cacheable text
    ends, for models that cache only when told to.
    """
    system_message = {"role": "system", "content": request.system}
    messages = [_message(message, mark_cache) for message in request.messages]
    body: Document = {"model": link.model, "messages": [system_message, *messages], "stream": True}
    if request.tools:
        body["tools"] = [{"type": "function", "function": function_of(tool)} for tool in request.tools]
    elif request.schema and json_mode == "json_schema":
        schema = {"name": request.schema["title"], "strict": True, "schema": request.schema}
        body["response_format"] = {"type": json_mode, "json_schema": schema}
    elif request.schema and json_mode:
        body["response_format"] = {"type": json_mode}
        system_message["content"] += f"\n\nThe reply's JSON schema: {to_json(request.schema).decode()}"
    return body


def append_turns(body: Document, turns: Sequence[PastTurn]) -> list[Document]:
    """Add a conversation's turns to a body, and return the messages that they became."""
    messages: list[Document] = []
    for turn in turns:
        messages += turn.reply.native
        for result in turn.results:
            messages.append({"role": "tool", "tool_call_id": result.call.id, "content": result.text})
        if turn.reminder:
            messages.append({"role": "user", "content": turn.reminder})
    body["messages"] += messages
    return messages


def _message(message: Message, mark_cache: bool) -> Document:
    """Write one message. Plain text goes as one string, since some servers take no list of parts."""
    parts = [_part(part, mark_cache) for part in message.parts]
    needs_parts = message.attachments or any("cache_control" in part for part in parts)
    return {"role": message.role, "content": parts if needs_parts else message.text}


def _part(part: Part, mark_cache: bool) -> Document:
    if not isinstance(part, Text):
        return _attachment(part)
    text_part: Document = {"type": "text", "text": part.text}
    if mark_cache and part.cacheable:
        text_part |= CACHE_MARK
    return text_part


def _attachment(file: Attachment) -> Document:
    kind, _, subtype = file.media_type.partition("/")
    if kind in ("image", "video"):
        return {"type": f"{kind}_url", f"{kind}_url": {"url": file.data_url}}
    if kind == "audio":
        audio_format = "mp3" if subtype == "mpeg" else subtype.removeprefix("x-")
        return {"type": "input_audio", "input_audio": {"data": file.base64, "format": audio_format}}
    return {"type": "file", "file": {"filename": file.name, "file_data": file.data_url}}

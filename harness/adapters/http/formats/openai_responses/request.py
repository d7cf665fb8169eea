"""Writing our own requests in OpenAI's Responses format. Only those with tools use it."""

import re
from collections.abc import Sequence

from harness.adapters.documents import Document
from harness.adapters.http.formats.turns import function_of
from harness.adapters.links import Link
from harness.adapters.messages import Message, ModelRequest, Part, PastTurn, Text
from harness.errors import UnavailableError
from harness.text import digest

# These refuse a request for encrypted reasoning.
_WITHOUT_REASONING = re.compile(r"(ft:)?(gpt-[34]|chatgpt-|gpt-5-chat)")


def write_request(link: Link, request: ModelRequest) -> Document:
    """Write a request's body, without its output limit or its turns. OpenAI is asked to store nothing."""
    body: Document = {
        "model": link.model,
        "instructions": request.system,
        "input": [_message(message) for message in request.messages],
        # Left open, a schema is made strict, and then every optional argument is required.
        "tools": [{"type": "function", **function_of(tool), "strict": False} for tool in request.tools],
        "store": False,
        "stream": True,
    }
    if not _WITHOUT_REASONING.match(link.model):
        body["include"] = ["reasoning.encrypted_content"]
    if link.effort:
        body["reasoning"] = {"effort": link.effort}
    if request.session_id:
        body["prompt_cache_key"] = digest(request.session_id)  # it may have 64 characters at most
    return body


def append_turns(body: Document, turns: Sequence[PastTurn]) -> list[Document]:
    """Add a conversation's turns to a body, and return the items that they became."""
    items: list[Document] = []
    for turn in turns:
        items += turn.reply.native
        for result in turn.results:
            items.append({"type": "function_call_output", "call_id": result.call.id, "output": result.text})
        if turn.reminder:
            items.append({"role": "user", "content": turn.reminder})
    body["input"] += items
    return items


def _message(message: Message) -> Document:
    content = [_part(part) for part in message.parts] if message.attachments else message.text
    return {"role": message.role, "content": content}


def _part(part: Part) -> Document:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    if part.media_type.startswith("image/"):
        return {"type": "input_image", "image_url": part.data_url}
    if part.media_type.startswith(("audio/", "video/")):
        raise UnavailableError(f"with tools, it takes no {part.media_type}")
    return {"type": "input_file", "filename": part.name, "file_data": part.data_url}

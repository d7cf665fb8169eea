"""Writing our own requests in Anthropic's Messages format."""

import re

from harness.adapters.documents import Document
from harness.adapters.links import Link
from harness.adapters.messages import Attachment, Message, ModelRequest, Part, Text
from harness.errors import UnavailableError

_BEFORE_ADAPTIVE_THINKING = re.compile(r"claude-(\w+-)?(3|4(-[0-5])?)(-\d{8}|-\D|$)")


def write_request(link: Link, request: ModelRequest) -> Document:
    """Write a request's body, without its output limit."""
    messages = [_message(message) for message in request.messages]
    body: Document = {"model": link.model, "system": request.system, "messages": messages, "stream": True}
    if output_config := _output_config(link, request):
        body["output_config"] = output_config
    if link.effort and not _BEFORE_ADAPTIVE_THINKING.match(link.model):
        body["thinking"] = {"type": "adaptive"}
    return body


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
        block["cache_control"] = {"type": "ephemeral"}
    return block


def _attachment(file: Attachment) -> Document:
    if not file.media_type.startswith(("image/", "application/pdf")):
        raise UnavailableError(f"it takes no {file.media_type}")
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    return {"type": "image" if file.media_type.startswith("image/") else "document", "source": source}

"""A ceiling on the tokens in a request, in any of the wire formats, that needs no tokenizer."""

import json
from collections.abc import Iterator

from pydantic_core import PydanticSerializationError, to_json

from harness.adapters.http.exchange import Document, dig, text_at
from harness.spend.prices import PromptSize

# Providers add chat templates and system text of their own: 687 tokens have been seen on three words.
_HIDDEN_TOKENS = 1024
# Images are scaled down. The dearest known case is 48,169 tokens, on gpt-4o-mini.
_IMAGE_TOKENS = 50_000
_IMAGES = ("image", "image_url", "input_image")
_OPAQUE_PARTS = ("document", "file", "input_file", "input_audio", "video_url", "item_reference", "compaction")
_OPAQUE_FIELDS = ("previous_response_id", "conversation", "prompt", "cachedContent")
# These hold the user's own JSON, where a "type" means nothing to the provider.
_PLAIN_DATA = ("tools", "args", "response", "schema", "responseJsonSchema", "responseSchema")


def as_json(body: Document) -> bytes:
    """A lone surrogate goes out as the escape that it came in as."""
    try:
        return to_json(body)
    except PydanticSerializationError:
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def measure_prompt(body: Document) -> PromptSize:
    """No token is shorter than a byte. What is only pointed to, or is a PDF or a recording, is opaque."""
    tokens = len(as_json(body)) + _HIDDEN_TOKENS
    images = 0
    opaque = any(map(body.get, _OPAQUE_FIELDS)) or bool(dig(body, "thread", "previous_message_id"))
    long_cache = dig(body, "prompt_cache_options", "ttl") == "12h"
    for part in _parts(body):
        inline = part.get("inlineData") or part.get("inline_data")
        media_type = text_at(inline, "mimeType") or text_at(inline, "mime_type") if inline else ""
        if part.get("type") in _IMAGES or media_type.startswith("image/"):
            tokens = tokens - len(_payload(part)) + _IMAGE_TOKENS
            images = images + 1
        elif inline or part.get("type") in _OPAQUE_PARTS or "fileData" in part or "file_data" in part:
            tokens = tokens - len(_payload(part))
            opaque = True
        long_cache |= dig(part, "cache_control", "ttl") == "1h"
    long_cache |= any(dig(tool, "cache_control", "ttl") == "1h" for tool in body.get("tools") or ())
    return PromptSize(tokens, images, opaque, long_cache)


def _payload(part: Document) -> str:
    places = [("source", "data"), ("image_url", "url"), ("image_url",), ("video_url", "url")]
    places += [("input_audio", "data"), ("file_data",), ("inlineData", "data"), ("inline_data", "data")]
    return next(filter(None, (text_at(part, *place) for place in places)), "")


def _parts(body: Document) -> Iterator[Document]:
    pending: list[object] = [body]
    while pending:
        if isinstance(node := pending.pop(), list):
            pending += node
        elif isinstance(node, dict):
            yield node
            if node.get("type") != "tool_use":
                pending += [v for key, v in node.items() if type(v) is not str and key not in _PLAIN_DATA]

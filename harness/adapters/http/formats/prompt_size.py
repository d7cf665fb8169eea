"""Finding a ceiling on a request's prompt tokens, in any of the API formats and without a tokenizer."""

import json
from collections.abc import Iterator

from pydantic_core import PydanticSerializationError, to_json

from harness.adapters.documents import Document, dig, text_at
from harness.spend.prices import PromptSize

# Providers add chat templates and system text of their own: 687 tokens have been seen on three words.
HIDDEN_TOKENS = 1024
# Images are scaled down. The dearest known case is 48,169 tokens, on gpt-4o-mini.
_IMAGE_TOKENS = 50_000
_IMAGE_PARTS = ("image", "image_url", "input_image")
_OPAQUE_PARTS = ("document", "file", "input_file", "input_audio", "video_url", "item_reference", "compaction")
_OPAQUE_FIELDS = ("previous_response_id", "conversation", "prompt", "cachedContent")
# These hold the user's own JSON, where a "type" means nothing to the provider.
_PLAIN_DATA = ("tools", "args", "response", "schema", "responseJsonSchema", "responseSchema")
# Where each format keeps the content of an attached file.
_FILE_CONTENT_PATHS = (
    ("source", "data"),
    ("image_url", "url"),
    ("image_url",),
    ("video_url", "url"),
    ("input_audio", "data"),
    ("file_data",),
    ("inlineData", "data"),
    ("inline_data", "data"),
)


def as_json(body: Document) -> bytes:
    """Serialise a request's body. Half of a surrogate pair goes out as the escape that it came in as."""
    try:
        return to_json(body)
    except PydanticSerializationError:
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def measure_prompt(body: Document) -> PromptSize:
    """Measure a request at one token for each byte, since no token is shorter.

    An image counts as a fixed number of tokens. A PDF, a recording or anything that is only pointed to
    cannot be measured, and makes the prompt opaque.
    """
    tokens = len(as_json(body)) + HIDDEN_TOKENS
    images = 0
    opaque = any(map(body.get, _OPAQUE_FIELDS)) or bool(dig(body, "thread", "previous_message_id"))
    parts = list(_nested_objects(body))
    for part in parts:
        if _is_image(part):
            tokens += _IMAGE_TOKENS - len(_file_content(part))
            images += 1
        elif _is_opaque(part):
            tokens -= len(_file_content(part))
            opaque = True
    return PromptSize(tokens=tokens, images=images, opaque=opaque, long_cache=_asks_long_cache(body, parts))


def _is_image(part: Document) -> bool:
    if part.get("type") in _IMAGE_PARTS:
        return True
    inline = _inline_data(part)
    if not inline:
        return False
    media_type = text_at(inline, "mimeType") or text_at(inline, "mime_type")
    return media_type.startswith("image/")


def _is_opaque(part: Document) -> bool:
    if part.get("type") in _OPAQUE_PARTS:
        return True
    return bool(_inline_data(part)) or "fileData" in part or "file_data" in part


def _inline_data(part: Document) -> object:
    return part.get("inlineData") or part.get("inline_data")


def _file_content(part: Document) -> str:
    for path in _FILE_CONTENT_PATHS:
        if content := text_at(part, *path):
            return content
    return ""


def _asks_long_cache(body: Document, parts: list[Document]) -> bool:
    """Whether the request asks for a long-lived cache entry, which costs more to write."""
    if dig(body, "prompt_cache_options", "ttl") == "12h":
        return True
    tools = body.get("tools") or ()
    return any(dig(part, "cache_control", "ttl") == "1h" for part in (*parts, *tools))


def _nested_objects(body: Document) -> Iterator[Document]:
    """Yield every object in a request, except those inside the user's own JSON."""
    pending: list[object] = [body]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            yield node
            if node.get("type") == "tool_use":
                continue
            for name, value in node.items():
                if type(value) is not str and name not in _PLAIN_DATA:
                    pending.append(value)

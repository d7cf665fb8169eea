"""The parts of a request that let it read what an earlier one wrote to the prompt cache."""

from functools import lru_cache
from hashlib import sha256

from pydantic_core import to_json

from harness.adapters.http.openrouter.endpoints import Endpoint
from harness.adapters.links import Link
from harness.adapters.messages import ModelRequest, Text
from harness.text import clean_text

_SESSION_ID_DIGITS = 32


def session_id(request: ModelRequest) -> str | None:
    """Return the key under which OpenRouter keeps requests on one endpoint, and so on one cache.

    It is the conversation's id, or else a hash of the text that such requests begin with. None if the request
    has neither.
    """
    if request.session_id:
        return request.session_id
    parts = (part for message in request.messages for part in message.parts)
    prefix = next((part.text for part in parts if isinstance(part, Text) and part.cacheable), None)
    return None if prefix is None else _hash_of_start(request.system, prefix)


@lru_cache(maxsize=8)  # a prefix can be half a megabyte, and each forecast asks again
def _hash_of_start(system: str, prefix: str) -> str:
    start = to_json([clean_text(system), clean_text(prefix)])
    return sha256(start).hexdigest()[:_SESSION_ID_DIGITS]


def needs_marks(link: Link, endpoints: list[Endpoint]) -> bool:
    """Whether the model should be told where the cacheable text ends.

    Claude caches nothing unasked. OpenAI's models take marks from GPT-5.6 on, as they also charge for writes.
    """
    charges_for_writes = all(endpoint.pricing.input_cache_write for endpoint in endpoints)
    return "anthropic" in link.vendors or ("openai" in link.vendors and charges_for_writes)

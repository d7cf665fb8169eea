"""Real conversations with tools, replayed over a socket. They are in the checkouts under CASSETTES.

The recorded client is the reference. We must read the calls that it read, and what we send next must hold
all that it sent next, and the provider took.
"""

import json
import os
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

from tests.adapters.http.turns import Conversation
from tests.recorded.cassettes import VENDORS, read_cassettes
from tests.support.dispatch import priced, vendors_at
from tests.support.ollama import Ollama
from tests.support.provider import Provider, Raw

FOLDER = os.environ.get("CASSETTES")
CASSETTES = read_cassettes(Path(FOLDER)) if FOLDER else []
# The provider for each of the others is named after it.
PROVIDERS = {"gemini": "google", "llamacpp": "local", "ollama": "local"}
# Fields that a client may add, and that others among the recorded clients leave out.
OPTIONAL_FIELDS = ("index", "status")
# Fields that a recorded client made up, by how the names of its cassettes begin. No reply held them.
CLIENTS_OWN_FIELDS = {
    "rig/ollama/": ".type",
    "rig/ollama/tools/two_tools_nonstreaming": ".thinking",  # cut out of the text, which we send back whole
    "ruby_llm/chat_function_calling_ollama_": ".reasoning_content",
    "ruby_llm/chat_function_calling_gemini_gemini-2_5-flash_can_use_parallel_": ".parts.1.thoughtSignature",
}
RESULT_FIELDS = ("content", "output", "response", "is_error")
ARGUMENT_FIELDS = ("arguments", "input", "args")
CUT_OFF = re.compile(rb'[rR]eason": ?"(length|max_tokens|max_output_tokens|MAX_TOKENS)"')

pytestmark = pytest.mark.skipif(not FOLDER, reason="NOT RUN, since CASSETTES names no folder")


def history_of(request):
    return next(request[name] for name in ("messages", "contents", "input") if name in request)


def parsed(arguments):
    with suppress(ValueError):
        return json.loads(arguments)
    return arguments


def is_result(part):
    is_typed = part.get("type") in ("tool_result", "function_call_output")
    return is_typed or part.get("role") == "tool" or "response" in part


def missing_from(ours, theirs, path=""):
    """List what `theirs` has and `ours` has not. Each client's tools give results of their own."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        skipped = (*OPTIONAL_FIELDS, *(RESULT_FIELDS if is_result(theirs) else ()))
        fields = [name for name, value in theirs.items() if value and name not in skipped]
        return [it for name in fields for it in missing_from(ours.get(name), theirs[name], f"{path}.{name}")]
    if isinstance(theirs, list) and isinstance(ours, list) and len(ours) == len(theirs):
        pairs = enumerate(zip(ours, theirs, strict=True))
        return [it for index, pair in pairs for it in missing_from(*pair, f"{path}.{index}")]
    if path.endswith(".arguments") and isinstance(ours, str) and isinstance(theirs, str):
        return [] if parsed(ours) == parsed(theirs) else [path]
    return [] if ours == theirs else [path]


def calls_in(value):
    """List the name and arguments of each call in a piece of history, in any vendor's format."""
    if isinstance(value, list):
        return [call for item in value for call in calls_in(item)]
    if not isinstance(value, dict):
        return []
    for field in ARGUMENT_FIELDS:
        if "name" in value and field in value:
            arguments = value[field]
            return [(value["name"], parsed(arguments) if isinstance(arguments, str) else arguments)]
    return calls_in(list(value.values()))


def added_after(number, requests):
    """Return what the next request adds to the history of this one."""
    return history_of(requests[number + 1])[len(history_of(requests[number])) :]


def continued_turns(cassette):
    """List the numbers of the turns that the client went on from. Some tests write a new history instead."""
    histories = pairwise(history_of(exchange.request) for exchange in cassette.exchanges)
    return [number for number, (old, new) in enumerate(histories) if new[: len(old)] == old]


def model_of(cassette):
    """Return the model that answered. A link that named an alias for it would be refused."""
    return re.search(rb'"model(?:Version)?": ?"(.+?)"', cassette.exchanges[0].body)[1].decode()


async def replay(dispatch, cassette):
    """Take a turn for each exchange. Return the replies as we read them, and the requests that we sent."""
    first = cassette.exchanges[0]
    model = model_of(cassette)
    is_openai_chat = cassette.vendor == "openai" and first.path.endswith("/chat/completions")
    provider = "local" if is_openai_chat else PROVIDERS.get(cassette.vendor, cassette.vendor)
    link = f"{provider}:{model}"
    with Ollama() if first.path == "/api/chat" else Provider() as server:
        responses = [Raw(it.status, it.body, {"content-type": it.content_type}) for it in cassette.exchanges]
        server.refuses = False  # the scripted Ollama's context is smaller than the recorded one's
        server.script_turns(model, *responses)
        local = f'[providers.local]\napi = "openai"\nbase_url = "{server.origin}/v1"\ntools = true\n'
        environment = vendors_at(server) | {"OPENROUTER_BASE_URL": server.url}
        async with dispatch(engineer=(link,), environment=environment, extra=local + priced(link)) as opened:
            conversation = Conversation(opened, max_output_tokens=100_000)
            replies = [await conversation.take_turn() for _ in responses]
    return replies, server.requests


def test_every_vendor_has_a_conversation_that_goes_on():
    assert {cassette.vendor for cassette in CASSETTES if continued_turns(cassette)} == VENDORS


@pytest.mark.parametrize("cassette", CASSETTES, ids=[cassette.name for cassette in CASSETTES])
async def test_a_recorded_conversation(dispatch, cassette):
    replies, our_requests = await replay(dispatch, cassette)
    for reply, exchange in zip(replies, cassette.exchanges, strict=True):
        assert reply.truncated == bool(CUT_OFF.search(exchange.body))
        assert reply.turn.tokens

    their_requests = [exchange.request for exchange in cassette.exchanges]
    clients_own = tuple(it for start, it in CLIENTS_OWN_FIELDS.items() if cassette.name.startswith(start))
    for number in continued_turns(cassette):
        calls = replies[number].turn.calls
        theirs = added_after(number, their_requests)
        assert [(call.name, parsed(call.arguments)) for call in calls] == calls_in(theirs)
        if calls:
            missing = missing_from(added_after(number, our_requests), theirs)
            assert [field for field in missing if not field.endswith(clients_own)] == []

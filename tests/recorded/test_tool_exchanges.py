"""Real conversations with tools, replayed over a socket. They are in the `tools` folder of RECORDINGS.

Each reply must be read as its file says. What we send next must hold all that the recorded client sent next,
and the provider took, but for the fields that the file lists as that client's own.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import pytest

from tests.adapters.http.turns import Conversation
from tests.support.dispatch import priced, vendors_at
from tests.support.ollama import Ollama
from tests.support.provider import Provider, Raw

FOLDER = Path(os.environ.get("RECORDINGS", "")) / "tools"
FILES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
VENDORS = {"openrouter", "anthropic", "openai", "gemini", "deepseek", "llamacpp", "ollama"}
# The provider for each of the others is named after it.
PROVIDERS = {"gemini": "google", "llamacpp": "local", "ollama": "local"}
# Fields that a client may add, and that others among the recorded clients leave out.
OPTIONAL_FIELDS = ("index", "status")
RESULT_FIELDS = ("content", "output", "response", "is_error")

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"NOT RUN, since {FOLDER} is not there")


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


def test_every_vendor_has_a_conversation_that_goes_on():
    assert {file["vendor"] for file in FILES.values() if len(file["exchanges"]) > 1} == VENDORS


@pytest.mark.parametrize("name", FILES)
async def test_a_recorded_conversation(dispatch, name):
    file = FILES[name]
    exchanges = file["exchanges"]
    path = exchanges[0]["path"]
    model = file["model"]
    link = f"{PROVIDERS.get(file['vendor'], file['vendor'])}:{model}"
    with Ollama() if path == "/api/chat" else Provider() as server:
        replies = [Raw(200, it["body"].encode(), {"content-type": it["content_type"]}) for it in exchanges]
        server.refuses = False  # the scripted Ollama's context is smaller than the recorded one's
        server.script_turns(model, *replies)
        local = f'[providers.local]\napi = "openai"\nbase_url = "{server.origin}/v1"\ntools = true\n'
        environment = vendors_at(server) | {"OPENROUTER_BASE_URL": server.url}
        async with dispatch(engineer=(link,), environment=environment, extra=local + priced(link)) as opened:
            conversation = Conversation(opened, max_output_tokens=100_000)
            for exchange in exchanges:
                reply = await conversation.take_turn()
                calls = [[call.name, parsed(call.arguments)] for call in reply.turn.calls]
                assert calls == exchange["expect"]["calls"]
                assert reply.truncated == exchange["expect"]["truncated"]
                assert reply.turn.tokens

    for number, exchange in enumerate(exchanges[:-1]):
        if exchange["expect"]["calls"]:
            ours, theirs = (
                history_of(requests[number + 1])[len(history_of(requests[number])) :]
                for requests in (server.requests, [it["request"] for it in exchanges])
            )
            clients_own = tuple(file["clients_own"])
            assert [field for field in missing_from(ours, theirs) if not field.endswith(clients_own)] == []

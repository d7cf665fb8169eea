"""Requests that begin alike read the prompt cache, on a server that follows OpenRouter's documented rules."""

import json
from itertools import cycle

import pytest

from harness.contracts.brief import Brief
from tests.support.provider import ABSTAIN, endpoint

CLAUDE = "anthropic/claude-x"
GPT = "openai/gpt-x"
HOSTS = ("anthropic", "amazon-bedrock", "google-vertex")
TASK = "The task's private files.\n" * 1000


class StickyRouter:
    """Spreads conversations over hosts. Each host caches a prompt up to its last mark."""

    def __init__(self):
        self.hits = []
        self._next_host = cycle(HOSTS)
        self._hosts = {}
        self._cached = set()

    def __call__(self, request):
        system, first_message = request["messages"][:2]
        opening = json.dumps([system, first_message])
        key = request.get("session_id") or request.get("prompt_cache_key") or opening
        if key not in self._hosts:
            self._hosts[key] = next(self._next_host)
        parts = first_message["content"] if isinstance(first_message["content"], list) else []
        marks = [index for index, part in enumerate(parts) if "cache_control" in part]
        entry = (self._hosts[key], json.dumps([system, parts[: marks[-1] + 1]])) if marks else None
        self.hits.append(entry is not None and entry in self._cached)
        self._cached.add(entry)
        return ABSTAIN


async def ask_in_turn(dispatch, provider, model, prefixes, pricing=None):
    provider.script(model, router := StickyRouter())
    provider.endpoints[model] = [endpoint(host, pricing=pricing) for host in HOSTS]
    async with dispatch(engineer=(model,)) as opened:
        for number, prefix in enumerate(prefixes):
            await opened.ask(brief=Brief(cached_prefix=prefix, body=f"News {number}."))
    return router.hits


@pytest.mark.parametrize(("model", "pricing"), [(CLAUDE, None), (GPT, {"input_cache_write": "0.00000125"})])
async def test_every_call_after_the_first_reads_the_cache(dispatch, provider, model, pricing):
    assert await ask_in_turn(dispatch, provider, model, [TASK] * 4, pricing) == [False, True, True, True]


async def test_each_prefix_has_its_own_session_which_holds_none_of_its_text(dispatch, provider):
    await ask_in_turn(dispatch, provider, CLAUDE, [TASK, f"{TASK}More."])
    first, second = (request["session_id"] for request in provider.requests)
    assert first != second
    assert len(bytes.fromhex(first)) == 16


async def test_an_openai_model_that_takes_no_marks_is_sent_none(dispatch, provider):
    await ask_in_turn(dispatch, provider, GPT, [TASK])
    assert "cache_control" not in json.dumps(provider.requests)

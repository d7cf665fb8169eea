"""A server that turns out to be Ollama. tests/llama has the real one."""

import json
from dataclasses import replace

import pytest

from harness.adapters.base import Attachment
from harness.errors import FailClosedError
from tests.desk import BRIEF, priced
from tests.provider import ABSTAIN, Raw

LINK = '{ link = "local:m", context_tokens = 16384, effort = "none" }'
WHOLE = {"model": "m", "message": {"content": json.dumps(ABSTAIN)}, "done": True, "done_reason": "stop"}
WHOLE |= {"prompt_eval_count": 30, "eval_count": 7}


@pytest.fixture
def local(desk, provider):
    provider.pages |= {"/": Raw(200, b"Ollama is running"), "/api/chat": Raw(200, WHOLE)}
    provider.script("m", ABSTAIN)
    entry = f'[providers.local]\napi = "openai"\nbase_url = "{provider.origin}/v1"\nfree = true'
    return desk(engineer=(LINK,), extra=entry)


async def test_it_is_told_its_context_and_to_cut_nothing(local, provider):
    async with local as opened:
        await opened.ask()
        answer = await opened.ask(
            brief=replace(BRIEF, attachments=[Attachment("a.png", "image/png", "AAAA")])
        )
        assert (answer.envelope.decision, answer.model) == ("abstain", "m")
        assert opened.column("SELECT input_tokens || '/' || output_tokens FROM settlements") == ["30/7"] * 2
    sent = provider.others[-1]
    assert (provider.requests, provider.lookups.count("/")) == ([], 1)
    assert (sent["truncate"], sent["shift"], sent["think"], sent["stream"]) == (False,) * 4
    assert sent["options"] == {"num_ctx": 16384, "num_predict": 1000}
    assert (sent["messages"][1]["images"], "decision" in sent["format"]["required"]) == (["AAAA"], True)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Raw(400, {"error": "the input length exceeds the context length"}), "too_long"),
        (Raw(400, {"error": '"m" does not support thinking'}), "unavailable"),
        (Raw(200, WHOLE | {"done_reason": "length"}), "malformed"),
        (Raw(200, WHOLE | {"done": False}), "transient"),
        (Raw(200, WHOLE | {"model": "another"}), "unavailable"),
    ],
)
async def test_faults(local, provider, reply, kind):
    provider.pages["/api/chat"] = reply
    async with local as opened:
        with pytest.raises(FailClosedError):
            await opened.ask()
        assert opened.failures[0] == kind


@pytest.mark.parametrize("front", [Raw(200, b"<html>"), Raw(401), Raw(404), Raw(501)])
async def test_any_other_server_keeps_openais_route(local, provider, front, capsys):
    provider.pages["/"] = front
    async with local as opened:
        await opened.ask()
        await opened.ask()
    assert (len(provider.requests), provider.others, provider.lookups.count("/")) == (2, [], 1)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("front", [Raw(429), Raw(500), Raw(503), Raw(200, b"", {"content-encoding": "br"})])
async def test_a_front_page_that_fails_is_warned_of_and_asked_for_again(local, provider, front, capsys):
    greeting, provider.pages["/"] = provider.pages["/"], front
    async with local as opened:
        await opened.ask()
        provider.pages["/"] = greeting
        await opened.ask()
    assert (len(provider.requests), len(provider.others)) == (1, 1)
    assert capsys.readouterr().err.count("may have cut the prompt") == 1


@pytest.mark.parametrize(
    ("path", "terms", "cost"), [("", "free = true", 0), ("/v1/", priced("local:m"), 100)]
)
@pytest.mark.usefixtures("local")
async def test_it_is_known_with_no_v1_and_with_a_price(desk, provider, path, terms, cost):
    entry = f'[providers.local]\napi = "openai"\nbase_url = "{provider.origin}{path}"\n{terms}'
    async with desk(engineer=(LINK,), extra=entry) as opened:
        await opened.ask()
        assert (len(provider.others), opened.spent() * 10**6) == (1, cost)

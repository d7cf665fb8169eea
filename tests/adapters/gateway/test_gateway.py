"""What the gateway passes on, refuses and charges."""

import asyncio
import json
import threading
from decimal import Decimal

import httpx
import pytest

from tests.adapters.gateway.calls import CHAT, GENERATE, MESSAGES, PRICES, RESPONSES, ROUTED
from tests.support.dispatch import vendors_at
from tests.support.formats import output_limit
from tests.support.gateway import Call, gateway_client
from tests.support.provider import ENGINEER, KEY, Raw, Says
from tests.support.terminal import wait_until

each_format = pytest.mark.parametrize(
    "call", [MESSAGES, CHAT, RESPONSES, GENERATE, ROUTED], ids=lambda call: call.upstream + call.path
)


@pytest.fixture
async def client(dispatch, provider):
    """A client of a gateway with a cap of $1 and an output limit of 500 tokens."""
    provider.script("m", "Hi there.")
    provider.script(ENGINEER, "Hi there.")
    table = {"engineer": ("anthropic:m", "openai:m", "google:m"), "extra": PRICES}
    opening = dispatch(budget="1", environment=vendors_at(provider), **table)
    async with opening as opened, gateway_client(opened, 500) as client:
        yield client


@each_format
@pytest.mark.parametrize("streamed", [False, True])
async def test_a_request_is_limited_reserved_and_settled_at_its_bill(client, provider, call, streamed):
    provider.script(call.body.get("model", "m"), Says("Hi there.", output_tokens=10**6))
    reply = await client.make(call.streaming() if streamed else call)
    assert reply.status_code == 200
    assert "Hi there." in reply.text
    assert output_limit(provider.requests[0]) == 500
    assert client.dispatch.spent() == provider.bill
    assert provider.bill <= client.dispatch.reserved[0]
    assert provider.keys <= {KEY, f"Bearer {KEY}"}


@each_format
async def test_a_stream_passes_through_as_it_comes_and_is_settled_if_the_client_leaves(
    client, provider, call
):
    go_on = threading.Event()
    provider.script(call.body.get("model", "m"), Says("Hi there.", pause=go_on))
    reply = await client.send(client.build(call.streaming()), stream=True)
    assert b"data: " in await anext(reply.aiter_bytes())
    await reply.aclose()
    go_on.set()
    await client.gateway.finish(grace=60)
    assert client.dispatch.spent() == provider.bill


@each_format
async def test_a_stream_that_breaks_is_charged_its_reservation_and_breaks_for_the_client(
    client, provider, call
):
    provider.script(call.body.get("model", "m"), Says("Hi there.", breaks=True))
    with pytest.raises(httpx.TransportError):
        await client.make(call.streaming())
    assert client.dispatch.bases == ["assumed"]
    assert client.dispatch.spent() == client.dispatch.reserved[0]


@each_format
async def test_a_generations_id_is_stored_while_its_stream_is_open(client, provider, call):
    go_on = threading.Event()
    provider.script(call.body.get("model", "m"), Says("Hi there.", pause=go_on))
    reply = await client.send(client.build(call.streaming()), stream=True)
    await asyncio.to_thread(wait_until, lambda: client.dispatch.column("SELECT 1 FROM generations"))
    go_on.set()
    await reply.aread()
    stored = client.dispatch.column("SELECT generation_id FROM generations")
    assert stored == client.dispatch.column("SELECT generation_id FROM settlements")


async def test_a_usage_chunk_reaches_only_a_client_that_asked_for_it(client):
    plain = await client.make(CHAT.streaming())
    with_usage = await client.make(CHAT.streaming().changed(stream_options={"include_usage": True}))
    assert "usage" not in plain.text
    assert "usage" in with_usage.text


async def test_a_providers_error_is_passed_on_without_the_key_and_costs_nothing(client, provider):
    provider.script("m", Raw(429, {"error": {"message": f"slow down, {KEY}"}}, {"retry-after": 7}))
    reply = await client.make(MESSAGES)
    assert reply.status_code == 429
    assert reply.headers["retry-after"] == "7"
    assert reply.json()["error"]["message"] == "slow down, [key]"
    assert client.dispatch.bases == ["released"]


async def test_a_long_cache_write_is_reserved_and_charged_at_its_own_rate(client, provider):
    written = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 1000}}
    usage = {"input_tokens": 1000, "output_tokens": 0, "input_tokens_details": written}
    provider.script("m", Raw(200, {"usage": usage}))
    await client.make(RESPONSES.changed(prompt_cache_options={"ttl": "12h"}, max_output_tokens=16))
    assert client.dispatch.spent() == Decimal("0.002")
    assert client.dispatch.reserved[0] > Decimal("0.002")


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("call", "status", "cause"),
    [
        (Call("openrouter", "/keys"), 404, "not metered"),
        (Call("openai", "/embeddings", CHAT.body), 404, "not metered"),
        (Call("anthropic", "/v1/messages/batches", MESSAGES.body), 404, "not metered"),
        (Call("openai", "/v1/messages", MESSAGES.body), 404, "not metered"),
        (Call("openai", "/responses", []), 400, "a JSON object"),
        (CHAT.changed(model="unheard-of"), 400, "has no price"),
        (CHAT.changed(model=None), 400, "names no model"),
        (CHAT.changed(max_tokens="many"), 400, "whole number"),
        (CHAT.changed(service_tier="priority"), 400, "cannot be bounded"),
        (CHAT.changed(x=nested(300)), 400, "at most 200 deep"),
        (CHAT.changed(x="x" * 32_000_000), 413, "over the limit"),
        (CHAT.changed(n=1000), 402, "is left of the run's cap"),
        (RESPONSES.changed(tools=[{"type": "code_interpreter"}]), 400, "cannot be bounded"),
        (RESPONSES.changed(previous_response_id="r"), 402, "is left of the run's cap"),
        (MESSAGES.changed(tools=[{"type": "web_search_20250305"}]), 400, "only in web mode"),
        (
            MESSAGES.changed(messages=[{"content": [{"tool": {"definition": {"type": "web_search_1"}}}]}]),
            400,
            "web mode",
        ),
        (MESSAGES.changed(thread={"previous_message_id": "m"}), 402, "is left of the run's cap"),
        (GENERATE.changed(tools=[{"google_search": {}}]), 400, "cannot be bounded"),
        (ROUTED.changed(models=["dear/model"]), 400, "cannot be bounded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_is_refused_is_never_sent(client, provider, call, status, cause):
    reply = await client.make(call)
    assert reply.status_code == status
    assert provider.requests == []
    assert provider.others == []
    assert cause in reply.json()["error"]["message"]


async def test_only_the_token_works_and_only_until_the_call_ends(client, provider):
    token = client.gateway.token
    refused = [await client.make(CHAT, key) for key in ("", KEY, token[:-1])]
    await client.gateway.finish(grace=0)
    refused.append(await client.make(CHAT, token))
    assert {reply.status_code for reply in refused} == {401}
    assert provider.requests == []

"""The gateway, as a program under harness meter meets it."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from decimal import Decimal

import httpx
import pytest

from tests.support.dispatch import priced, vendors_at
from tests.support.formats import output_limit
from tests.support.gateway import Call, gateway_client
from tests.support.provider import ENGINEER, KEY, Raw, Says

HELLO = [{"role": "user", "content": "Hello."}]
PRICES = priced("anthropic:m", "openai:m", "google:m")


MESSAGES = Call("anthropic", "/v1/messages", {"model": "m", "messages": HELLO, "max_tokens": 128_000})
CHAT = Call("openai", "/chat/completions", {"model": "m", "messages": HELLO})
RESPONSES = Call("openai", "/responses", {"model": "m", "input": "Hello."})
GENERATE = Call("google", "/v1beta/models/m:generateContent", {"contents": [{"parts": [{"text": "Hello."}]}]})
ROUTED = Call("openrouter", "/chat/completions", {"model": ENGINEER, "messages": HELLO})
each_wire = pytest.mark.parametrize(
    "call", [MESSAGES, CHAT, RESPONSES, GENERATE, ROUTED], ids=lambda c: c.upstream + c.path
)


@pytest.fixture
async def client(dispatch, provider):
    """With a cap of $1 and an output limit of 500 tokens."""
    provider.script("m", "Hi there.")
    provider.script(ENGINEER, "Hi there.")
    table = {"engineer": ("anthropic:m", "openai:m", "google:m"), "extra": PRICES}
    new_run = dispatch(budget="1", environment=vendors_at(provider), **table)
    async with new_run as opened, gateway_client(opened, 500) as client:
        yield client


@each_wire
@pytest.mark.parametrize("streamed", [False, True])
async def test_a_request_is_limited_reserved_and_settled_at_its_bill(client, provider, call, streamed):
    provider.script(call.body.get("model", "m"), Says("Hi there.", output_tokens=10**6))
    reply = await client.make(call.streaming() if streamed else call)
    assert reply.status_code == 200
    assert "Hi there." in reply.text
    assert output_limit(provider.requests[0]) == 500
    assert client.dispatch.spent() == provider.bill <= client.dispatch.reserved[0]
    assert provider.keys <= {KEY, f"Bearer {KEY}"}


@each_wire
async def test_a_stream_passes_through_as_it_comes_and_is_settled_if_the_client_leaves(
    client, provider, call
):
    provider.script(call.body.get("model", "m"), Says("Hi there.", pause=(go_on := threading.Event())))
    reply = await client.send(client.build(call.streaming()), stream=True)
    assert b"data: " in await anext(reply.aiter_bytes())
    await reply.aclose()
    go_on.set()
    await client.gateway.finish(grace=60)
    assert client.dispatch.spent() == provider.bill


@each_wire
async def test_a_stream_that_breaks_is_charged_its_reservation_and_breaks_for_the_client(
    client, provider, call
):
    provider.script(call.body.get("model", "m"), Says("Hi there.", breaks=True))
    with pytest.raises(httpx.TransportError):
        await client.make(call.streaming())
    assert client.dispatch.bases == ["assumed"]
    assert client.dispatch.spent() == client.dispatch.reserved[0]


async def test_a_usage_chunk_reaches_only_a_client_that_asked_for_it(client):
    assert "usage" not in (await client.make(CHAT.streaming())).text
    assert (
        "usage" in (await client.make(CHAT.streaming().changed(stream_options={"include_usage": True}))).text
    )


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
    assert client.dispatch.spent() == Decimal("0.002") < client.dispatch.reserved[0]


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


@contextmanager
def metering(terminal, budget):
    """Gives the environment of a program that waits under harness meter."""
    program = "import json, os; print(json.dumps(dict(os.environ)), flush=True); input()"
    command = ["--budget", budget, "--routes", terminal.routes, "--", sys.executable, "-c", program]
    with terminal.start("meter", *command, stdin=subprocess.PIPE) as harness:
        yield json.loads(harness.stdout.readline())
        harness.stdin.write("\n")
        terminal.ending = terminal.finish(harness)


async def test_64_requests_at_once_on_a_cap_worth_10_stay_under_it(terminal, provider):
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(PRICES)
    provider.script("m", Says("Hi.", output_tokens=10_000, delay=1))
    with metering(terminal, "1.02") as seen:
        options = {"base_url": seen["OPENAI_BASE_URL"], "timeout": 60}
        async with httpx.AsyncClient(
            headers={"authorization": f"Bearer {seen['OPENAI_API_KEY']}"}, **options
        ) as c:
            body = CHAT.body | {"max_tokens": 10_000}
            replies = await asyncio.gather(*(c.post(CHAT.path, json=body) for _ in range(64)))
    assert sorted(reply.status_code for reply in replies) == [200] * 10 + [402] * 54
    assert terminal.spent == provider.bill <= Decimal("1.02")
    assert terminal.ending.code == 3


def test_the_program_has_no_real_key_and_an_openai_client_reaches_openrouter(terminal, provider):
    terminal.environment["A_COPY"] = KEY
    provider.script(ENGINEER, "Hi.")
    with metering(terminal, 1) as seen:
        assert KEY not in json.dumps(seen)
        key = {"authorization": f"Bearer {seen['OPENAI_API_KEY']}"}
        assert httpx.post(seen["OPENAI_BASE_URL"] + ROUTED.path, json=ROUTED.body, headers=key).is_success
    assert "1 request; $0.0011 spent of a $1.00 cap" in terminal.ending.err
    report = terminal.harness("report", "--by", "model", "--json").json
    assert report["kind"] == "meter"
    assert report["rows"][0]["key"] == ENGINEER


def test_what_was_meant_for_a_server_of_the_users_own_does_not_go_to_openrouter(terminal, provider, dead_url):
    terminal.environment["OPENAI_BASE_URL"] = dead_url
    with metering(terminal, 1) as seen:
        key = {"authorization": f"Bearer {seen['OPENROUTER_API_KEY']}"}
        assert httpx.post(seen["OPENAI_BASE_URL"] + ROUTED.path, json=ROUTED.body, headers=key).is_error
    assert provider.requests == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--budget", 1, "--", "sh", "-c", "exit 7"], 7, "no request was metered"),
        (["--budget", 1, "--", "sh", "-c", "kill $$"], 143, "no request was metered"),
        (["--budget", 1, "--", "no-such-program"], 2, "no such program"),
        (["--", "true"], 2, "no budget"),
    ],
)
def test_how_meter_ends(terminal, arguments, code, message):
    result = terminal.harness("meter", *arguments)
    assert result.code == code
    assert result.out == ""
    assert message in result.err

"""Real providers' responses, replayed over a socket. RECORDINGS names their folder."""

import json
import os
from decimal import Decimal
from pathlib import Path

import pytest

from harness.adapters.http.openrouter.endpoints import Endpoint
from harness.adapters.links import Link
from harness.adapters.messages import Message, ModelRequest, Text
from harness.errors import FailClosedError, LinkError
from harness.ledger.accounts import CallLabel
from harness.paths import SHIPPED
from harness.routing.connect import open_apis
from harness.routing.table import load_table
from harness.runtime.account import AttemptAccount
from tests.support.dispatch import environment_for, vendors_at
from tests.support.gateway import Call, gateway_client
from tests.support.provider import Raw, envelope

if not os.environ.get("RECORDINGS"):
    pytest.exit("name the folder of recordings: make test-recorded RECORDINGS=dir", returncode=2)
FILES = {path.stem: json.loads(path.read_text()) for path in Path(os.environ["RECORDINGS"]).glob("*.json")}
LOOKUPS = sorted(name for name, file in FILES.items() if not file.get("request_model"))
CALLS = sorted(FILES.keys() - LOOKUPS)

# What we make of each recording: by the outcome that its file gives, unless it is named below.
BY_OUTCOME = {"complete": "text", "truncated": "truncated", "tool_calls": "malformed", "refusal": "refused"}
BY_NAME = {
    "anthropic-429": "too_long",
    "anthropic-503-plain-text": "transient",
    "anthropic-529": "transient",
    "openrouter-stream-error-in-200": "truncated",
    "deepseek-empty": "truncated",
    "openai-404-model": "unavailable",
    "openai-429-request-too-large": "too_long",
    "openrouter-400-context": "too_long",
    "openrouter-400-upstream-schema": "upstream",
    "openrouter-401": "account",
    "openrouter-404-no-endpoints": "unavailable",
    "openrouter-429-upstream": "transient",
    "openrouter-empty-but-billed": "truncated",
    "openrouter-other-model-no-cost": "unavailable",
}


# The file's `expect` has only the last pass. The compaction before it is billed too.
COMPACTION = {"anthropic-compaction-iterations": (99_195, 81)}


def replayed(name):
    """The recorded response, for the scripted provider to send."""
    file = FILES[name]
    return Raw(file["status"], file["body"].encode(), {"content-type": "application/json"} | file["headers"])


def table_for(provider, name):
    """A route table with the recording's model, at $10 and $100 for a million tokens in and out."""
    model = FILES[name].get("request_model") or "m"
    api = next((api for api in ("openrouter", "anthropic") if name.startswith(api)), "openai")
    extra = f'[providers.p]\napi = "{api}"\nbase_url = "{provider.url}"\n'
    extra += f'[prices."p:{model}"]\ninput = 10\noutput = 100\ncache_read = 10\ncache_write = 10'
    return {"engineer": (f"p:{model}",), "extra": extra}


def check_outcome_and_charge(opened, name, outcome):
    file = FILES[name]
    expect = file["expect"]
    input_tokens = expect["input_tokens"]
    output_tokens = expect["output_tokens"]
    if name in COMPACTION:
        input_tokens += COMPACTION[name][0]
        output_tokens += COMPACTION[name][1]
    if expect["cost_usd"] is not None:
        basis = "billed"
        cost = Decimal(expect["cost_usd"]) + Decimal(expect.get("byok_upstream_cost_usd", 0))
    elif file["status"] != 200:
        basis = "released"
        cost = 0
    elif outcome == "unavailable":
        basis = "assumed"
        cost = opened.reserved[0]
    else:
        basis = "computed"
        cost = Decimal(input_tokens * 10 + output_tokens * 100) / 10**6
    assert outcome == (BY_NAME.get(name) or BY_OUTCOME[file["outcome"]])
    assert opened.column("SELECT input_tokens FROM settlements") == [input_tokens]
    assert opened.column("SELECT output_tokens FROM settlements") == [output_tokens]
    assert opened.bases == [basis]
    assert opened.spent() == cost


def test_the_recordings_are_there():
    assert set(BY_NAME) <= set(CALLS)


@pytest.mark.parametrize("name", [name for name in CALLS if not FILES[name]["path"].endswith("/responses")])
async def test_through_an_adapter(dispatch, provider, name):
    model = FILES[name]["request_model"]
    provider.script(model, replayed(name))
    async with dispatch(**table_for(provider, name)) as opened:
        account = AttemptAccount(opened.run, CallLabel("step", "engineer", "p", model, 1))
        request = ModelRequest(
            system="system",
            messages=[Message("user", [Text("x" * 100_000)])],
            schema={"title": "T"},
            max_output_tokens=4000,
            timeout_seconds=30,
        )
        try:
            reply = await opened.adapters["p"].complete(
                opened.table.routes["engineer"].chain[0], request, account
            )
            outcome = "truncated" if reply.truncated else "text"
            outcome = "refused" if reply.refusal else outcome
            assert bool(reply.text) == FILES[name]["expect"]["ok"]
        except LinkError as error:
            outcome = error.kind
        check_outcome_and_charge(opened, name, outcome)


@pytest.mark.parametrize("name", CALLS)
async def test_through_the_gateway(dispatch, provider, name):
    file = FILES[name]
    path = next(p for p in ("/v1/messages", "/responses", "/chat/completions") if file["path"].endswith(p))
    body = {"model": file["request_model"], "stream": file["stream"], "input": "x" * 100_000}
    provider.script(file["request_model"], replayed(name))
    async with dispatch(**table_for(provider, name)) as opened, gateway_client(opened, 4000) as client:
        reply = await client.make(Call("p", path, body | {"stream_options": {"include_usage": True}}))
        assert reply.status_code == file["status"]
        assert reply.text == file["body"]
        [proxied] = client.gateway.proxied_requests
        if proxied.fault:
            outcome = proxied.fault.kind
        elif proxied.truncated:
            outcome = "truncated"
        elif file["outcome"] == "tool_calls":
            outcome = "malformed"  # as the adapter calls it, though it is no fault in an agent
        else:
            outcome = "text"
        check_outcome_and_charge(opened, name, outcome)


@pytest.mark.parametrize("name", LOOKUPS)
async def test_a_lookup_passes_through_the_gateway_at_no_cost(dispatch, provider, name):
    path = FILES[name]["path"].removeprefix("/api/v1")
    provider.pages[path] = replayed(name)
    async with dispatch(**table_for(provider, name)) as opened, gateway_client(opened, 4000) as client:
        reply = await client.make(Call("p", f"{path}?id=gen-1"))
        assert reply.status_code == FILES[name]["status"]
        assert reply.text == FILES[name]["body"]
        assert opened.reserved == []


async def test_a_model_in_the_recorded_catalogue_has_a_price_unless_it_is_a_router(provider):
    provider.pages["/models"] = replayed("openrouter-models")
    table = load_table(SHIPPED / "routes/default.toml", environment_for(provider) | vendors_at(provider))
    request = ModelRequest(
        system="system",
        messages=[Message("user", [Text("brief")])],
        schema={"title": "T"},
        max_output_tokens=32_000,
        timeout_seconds=30,
    )
    async with open_apis(table) as apis:
        for model in ("anthropic/claude-opus-4.8", "google/gemini-3.7-flash", "openai/gpt-5.6-sol"):
            assert await apis["openrouter"].quote(Link("openrouter", model, effort="high"), request) > 0
        with pytest.raises(LinkError, match="no fixed price"):
            await apis["openrouter"].probe(Link("openrouter", "openrouter/auto"))


@pytest.mark.parametrize(
    ("options", "only", "completion"),
    [("", ["open-inference/fp4", "streamlake/fp8"], "0.24615"), (', pin = "relace"', ["relace"], "0.5")],
)
async def test_real_endpoints_set_the_price(dispatch, provider, options, only, completion):
    model = "z-ai/glm-5.3-flash"
    provider.script(model, Raw(200, {"choices": [{"message": {"content": json.dumps(envelope("abstain"))}}]}))
    provider.pages[f"/models/{model}/endpoints"] = replayed("openrouter-endpoints")
    async with dispatch(engineer=(f'{{ link = "openrouter:{model}"{options} }}',)) as opened:
        await opened.ask()
    routing = provider.requests[0]["provider"]
    assert routing["only"] == only
    assert Decimal(routing["max_price"]["completion"]) == Decimal(completion) * Decimal("1.02")


def test_real_price_tiers():
    listed = {model["id"]: model for model in json.loads(FILES["openrouter-models"]["body"])["data"]}
    pricing = Endpoint.model_validate(listed["anthropic/claude-sonnet-4.5"]).pricing
    assert pricing.rates(200_000).output * 10**6 == 15
    assert pricing.rates(200_001).output * 10**6 == Decimal("22.5")


async def test_a_provider_that_really_wrote_past_its_limit_stops_the_run(dispatch, provider):
    model = "bytedance-seed/seed-1.6"
    price = "input = 0.001\noutput = 2"
    provider.script(model, replayed("openrouter-output-exceeds-max-tokens"))
    table = {"limits": "max_output_tokens = 10", "extra": f'[prices."openrouter:{model}"]\n{price}'}
    async with dispatch(engineer=(model,), **table) as opened:
        with pytest.raises(FailClosedError, match="true amount"):
            await opened.ask()
        assert opened.spent() == Decimal("0.00030425")

"""Real providers' responses, replayed over a socket. RECORDINGS names their folder."""

import json
import os
from decimal import Decimal
from pathlib import Path

import pytest

from harness.adapters.base import Link, Query
from harness.adapters.openrouter_catalogue import Endpoint
from harness.errors import FailClosedError, LinkError
from harness.ledger.accounts import Purpose
from harness.routing.table import load_table
from harness.spend.gate import Tab
from harness.workspace import SHIPPED
from tests.desk import query
from tests.provider import Raw, envelope

if not os.environ.get("RECORDINGS"):
    pytest.exit("name the folder of recordings: make test-recorded RECORDINGS=dir", returncode=2)
FILES = {path.stem: json.loads(path.read_text()) for path in Path(os.environ["RECORDINGS"]).glob("*.json")}
CHATS = sorted(
    n for n, file in FILES.items() if file["path"].endswith("/chat/completions") and not file["stream"]
)

BY_OUTCOME = {"complete": "text", "truncated": "truncated", "tool_calls": "malformed", "refusal": "transient"}
BY_NAME = {
    "deepseek-empty": "truncated",
    "openai-404-model": "unavailable",
    "openai-429-request-too-large": "too_long",
    "openrouter-400-context": "too_long",
    "openrouter-400-upstream-schema": "bad_request",
    "openrouter-401": "account",
    "openrouter-404-no-endpoints": "unavailable",
    "openrouter-429-upstream": "transient",
    "openrouter-empty-but-billed": "truncated",
    "openrouter-other-model-no-cost": "unavailable",
}


def replayed(name):
    return Raw(FILES[name]["status"], FILES[name]["body"].encode())


def test_the_recordings_are_there():
    assert set(BY_NAME) <= set(CHATS)


@pytest.mark.parametrize("name", CHATS)
async def test_outcome_tokens_and_cost(desk, provider, name):
    file = FILES[name]
    expect, model = file["expect"], file["request_model"]
    api = "openrouter" if name.startswith("openrouter") else "openai"
    extra = f'[providers.p]\napi = "{api}"\nbase_url = "{provider.url}"\n'
    extra += f'[prices."p:{model}"]\ninput = 10\noutput = 100\ncache_read = 10\ncache_write = 10'
    provider.script(model, replayed(name))
    async with desk(engineer=(f"p:{model}",), extra=extra) as opened:
        tab = Tab(opened.gate, Purpose("step", "engineer", "p", model, 1), None)
        question = Query("system", "", "x" * 10_000, {"title": "T"}, 4000, 30)
        try:
            reply = await opened.adapters["p"].complete(
                opened.table.routes["engineer"].chain[0], question, tab
            )
            outcome = "truncated" if reply.truncated else "text"
            assert bool(reply.text) == expect["ok"]
        except LinkError as error:
            outcome = error.kind
        assert outcome == (BY_NAME.get(name) or BY_OUTCOME[file["outcome"]])
        tokens = query(opened.ledger.folder, "SELECT input_tokens, output_tokens FROM settlements")
        assert tokens == [(expect["input_tokens"], expect["output_tokens"])]
        if expect["cost_usd"] is not None:
            cost = ["billed"], Decimal(expect["cost_usd"]) + Decimal(expect.get("byok_upstream_cost_usd", 0))
        elif file["status"] != 200:
            cost = ["released"], 0
        elif outcome == "unavailable":
            cost = ["assumed"], opened.reserved[0]
        else:
            cost = ["computed"], Decimal(expect["input_tokens"] * 10 + expect["output_tokens"] * 100) / 10**6
        assert (opened.bases, opened.spent()) == cost


async def test_every_default_model_is_in_the_catalogue_with_a_price(desk, provider):
    provider.pages["/models"] = replayed("openrouter-models")
    routes = load_table(SHIPPED / "routes/default.toml", {}).routes.values()
    async with desk() as opened:
        for route in routes:
            question = Query("system", "", "brief", {"title": "T"}, route.max_output_tokens, 30)
            for link in route.chain:
                assert await opened.adapters["openrouter"].quote(link, question) > 0
        with pytest.raises(LinkError, match="no fixed price"):
            await opened.adapters["openrouter"].probe(Link("openrouter", "openrouter/auto"))


@pytest.mark.parametrize(
    ("options", "only", "completion"),
    [("", ["open-inference/fp4", "streamlake/fp8"], "0.24615"), (', pin = "relace"', ["relace"], "0.5")],
)
async def test_real_endpoints_set_the_price(desk, provider, options, only, completion):
    model = "z-ai/glm-5.3-flash"
    provider.script(model, Raw(200, {"choices": [{"message": {"content": json.dumps(envelope("abstain"))}}]}))
    provider.pages[f"/models/{model}/endpoints"] = replayed("openrouter-endpoints")
    async with desk(engineer=(f'{{ link = "openrouter:{model}"{options} }}',)) as opened:
        await opened.ask()
    routing = provider.requests[0]["provider"]
    assert (routing["only"], routing["max_price"]["completion"]) == (only, completion)


def test_real_price_tiers():
    listed = {model["id"]: model for model in json.loads(FILES["openrouter-models"]["body"])["data"]}
    pricing = Endpoint.model_validate(listed["anthropic/claude-sonnet-4.5"]).pricing
    assert [pricing.rates(size).output * 10**6 for size in (200_000, 200_001)] == [15, Decimal("22.5")]


async def test_a_provider_that_really_wrote_past_its_limit_stops_the_run(desk, provider):
    model, price = "bytedance-seed/seed-1.6", "input = 0.001\noutput = 2"
    provider.script(model, replayed("openrouter-output-exceeds-max-tokens"))
    table = {"limits": "max_output_tokens = 10", "extra": f'[prices."openrouter:{model}"]\n{price}'}
    async with desk(engineer=(model,), **table) as opened:
        with pytest.raises(FailClosedError, match="true amount"):
            await opened.ask()
        assert opened.spent() == Decimal("0.00030425")

"""What is sent to each kind of provider, and how it is priced."""

import json
from decimal import Decimal
from itertools import count

import pytest

from harness.adapters.model_names import same_model
from harness.contracts.brief import Brief
from harness.errors import FailClosedError, LinkError
from harness.routing.health import Health
from tests.support.provider import ENGINEER, INPUT, OUTPUT, Raw, Says, endpoint, envelope

ABSTAIN = envelope("abstain")


@pytest.fixture(autouse=True)
def _working_engineer(provider):
    provider.script(ENGINEER, ABSTAIN)


def link(options):
    return (f'{{ link = "openrouter:{ENGINEER}", {options} }}',)


def never_resting():
    return Health(clock=count(step=1000).__next__)


def completion(**usage):
    choices = [{"message": {"content": json.dumps(ABSTAIN)}, "finish_reason": "stop"}]
    return Raw(200, {"choices": choices, "usage": {"prompt_tokens": 1000, "completion_tokens": 10, **usage}})


async def test_the_request_carries_the_limits_that_make_its_reservation_true(dispatch, provider):
    provider.endpoints[ENGINEER] = [endpoint("cheap"), endpoint("dear", INPUT * 3, OUTPUT * 2)]
    async with dispatch(engineer=link('effort = "high"')) as opened:
        await opened.ask()
        assert opened.reserved[0] > 1000 * OUTPUT * 2 + 1024 * INPUT * 3
    [request] = provider.requests
    assert request["provider"] == {
        "require_parameters": True,
        "max_price": {"prompt": "3", "completion": "20", "request": "0"},
    }
    assert {"id": "web", "enabled": False} in request["plugins"]
    assert {"id": "context-compression", "enabled": False} in request["plugins"]
    assert request["max_tokens"] == 1000
    assert request["reasoning"] == {"effort": "high"}
    assert request["response_format"]["json_schema"]["strict"] is True


async def test_a_pin_sets_the_endpoints_and_the_price(dispatch, provider):
    tags = {"a/fp8": 1, "a/priority": 9, "b": 2, "c": 5}
    provider.endpoints[ENGINEER] = [endpoint(tag, INPUT * times) for tag, times in tags.items()]
    async with dispatch(engineer=link('pin = ["b", "a"]')) as opened:
        await opened.ask()
    routing = provider.requests[0]["provider"]
    assert routing["only"] == ["b", "a"]
    assert routing["order"] == ["b", "a"]
    assert routing["allow_fallbacks"] is False
    assert routing["max_price"]["prompt"] == "2"


async def test_an_endpoint_gets_the_name_that_it_knows_for_the_output_limit(dispatch, provider):
    provider.endpoints[ENGINEER] = [endpoint("azure", supported_parameters=["max_completion_tokens"])]
    async with dispatch() as opened:
        await opened.ask()
    assert provider.requests[0]["max_completion_tokens"] == 1000
    assert ("max_tokens" in provider.requests[0]) is False


async def test_reasoning_that_is_mandatory_is_not_asked_to_stop(dispatch, provider):
    provider.pages["/models"] = Raw(200, {"data": [{"id": ENGINEER, "reasoning": {"mandatory": True}}]})
    async with dispatch(engineer=link('effort = "none"')) as opened:
        with pytest.raises(FailClosedError, match="cannot be switched off"):
            await opened.ask()
    assert provider.requests == []


async def test_only_endpoints_that_can_serve_the_request_are_allowed(dispatch, provider):
    provider.endpoints[ENGINEER] = [
        endpoint("small", context_length=1500),
        endpoint("curt", max_completion_tokens=100),
        endpoint("loose", supported_parameters=["max_tokens"]),
        endpoint("fit/priority"),
        endpoint("fit/fast"),
        endpoint("fit/new", service_tier="dearer"),
        endpoint("fit"),
    ]
    async with dispatch() as opened:
        await opened.ask()
    assert provider.requests[0]["provider"]["only"] == ["fit"]


@pytest.mark.parametrize(
    ("endpoints", "options", "cause"),
    [
        (None, "", "not in OpenRouter's catalogue"),
        ([], "", "nobody serves it"),
        ([endpoint(prompt=Decimal(-1), completion=Decimal(-1))], "", "no fixed price"),
        ([{"tag": "main"}], "", "no fixed price"),
        ([endpoint(pricing={"prompt": "NaN"})], "", "cannot be read"),
        ([endpoint(), endpoint("small", context_length=1500)], 'pin = "small"', "no endpoint holds"),
        ([endpoint()], 'pin = "other"', "no endpoint matches its pin; it has main"),
        ([endpoint(supported_parameters=[])], 'effort = "low"', "takes no effort"),
    ],
)
async def test_a_link_that_cannot_be_priced_or_served_is_not_called(
    dispatch, provider, endpoints, options, cause
):
    provider.endpoints = {} if endpoints is None else {ENGINEER: endpoints}
    async with dispatch(engineer=link(options) if options else (ENGINEER,)) as opened:
        with pytest.raises(FailClosedError, match=cause):
            await opened.ask()
    assert provider.requests == []


async def test_a_long_prompt_is_reserved_at_its_dearer_tier(dispatch, provider):
    tier = {"overrides": [{"min_prompt_tokens": 20_000, "prompt": "0.000002", "completion": "0.00003"}]}
    provider.endpoints[ENGINEER] = [endpoint(pricing=tier)]
    async with dispatch() as opened:
        await opened.ask()
        await opened.ask(brief=Brief(body="語" * 7000))
        assert opened.reserved[1] > 21_000 * 2 * INPUT + 1000 * 3 * OUTPUT
    assert [r["provider"]["max_price"]["completion"] for r in provider.requests] == ["10", "30"]


async def test_the_catalogue_is_fetched_once_and_again_after_a_404(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN, ABSTAIN, Raw(404), ABSTAIN)
    async with dispatch(health=never_resting()) as opened:
        await opened.ask()
        await opened.ask()
        with pytest.raises(FailClosedError):
            await opened.ask()
        assert provider.lookups == ["/models", f"/models/{ENGINEER}/endpoints"]
        provider.endpoints[ENGINEER] = [endpoint(completion=OUTPUT * 2)]
        await opened.ask()
    assert [r["provider"]["max_price"]["completion"] for r in provider.requests] == ["10", "10", "10", "20"]


@pytest.mark.parametrize("outage", [Raw(503), Raw(200, b"<html>Back soon</html>")])
async def test_known_prices_outlast_a_catalogue_that_is_down(dispatch, provider, outage):
    provider.script(ENGINEER, Raw(404), ABSTAIN)
    async with dispatch(health=never_resting()) as opened:
        with pytest.raises(FailClosedError):
            await opened.ask()
        provider.pages["/models"] = outage
        await opened.ask()
    assert provider.lookups.count("/models") == 2
    assert provider.requests[1]["provider"]["max_price"]["completion"] == "10"


async def test_the_tables_price_overrides_the_catalogue(dispatch, provider):
    async with dispatch(extra=f'[prices."openrouter:{ENGINEER}"]\ninput = 7\noutput = 70.5') as opened:
        await opened.ask()
    assert provider.requests[0]["provider"]["max_price"]["completion"] == "70.5"


async def test_claude_is_told_where_the_stable_text_ends(dispatch, provider):
    provider.script("anthropic/claude-x", ABSTAIN)
    async with dispatch(engineer=("anthropic/claude-x",)) as opened:
        await opened.ask()
    stable, fresh = provider.requests[0]["messages"][1]["content"]
    assert stable["text"] == "The goal.\n"
    assert stable["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" not in fresh


@pytest.mark.parametrize(
    ("usage", "basis", "usd"),
    [
        (
            {"cost": 0.0001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.002}},
            "billed",
            "0.0021",
        ),
        (
            {"cost": 0.002, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.002}},
            "billed",
            "0.002",
        ),
        ({"cost": 0, "is_byok": True}, "computed", "0.0011"),
        ({"cost": 1e-12}, "billed", "0.000000001"),
        ({"total_tokens": 1110}, "computed", "0.0021"),
        ({"prompt_tokens_details": {"cache_write_tokens": 1000}}, "computed", "0.00135"),
    ],
)
async def test_usage_is_costed(dispatch, provider, usage, basis, usd):
    provider.script(ENGINEER, completion(**usage))
    async with dispatch() as opened:
        await opened.ask()
        assert opened.bases == [basis]
        assert opened.spent() == Decimal(usd)


async def test_a_proxys_cost_of_zero_does_not_override_the_tables_price(dispatch, provider):
    provider.script("m", completion(cost=0))
    extra = (
        f'[providers.p]\napi = "openai"\nbase_url = "{provider.url}"\n[prices."p:m"]\ninput = 1\noutput = 10'
    )
    async with dispatch(engineer=("p:m",), extra=extra) as opened:
        await opened.ask()
        assert opened.bases == ["computed"]
        assert opened.spent() == Decimal("0.0011")


async def test_usage_of_all_zeros_is_unknown_and_not_free(dispatch, provider):
    provider.script(ENGINEER, completion(prompt_tokens=0, completion_tokens=0))
    async with dispatch() as opened:
        await opened.ask()
        assert opened.bases == ["assumed"]
        assert opened.spent() == opened.reserved[0]


@pytest.mark.parametrize(("name", "field"), [("local", "max_tokens"), ("openai", "max_completion_tokens")])
async def test_a_compatible_server_gets_its_own_name_for_the_output_limit(dispatch, provider, name, field):
    provider.script("m", Says(ABSTAIN, reports=("tokens",)))
    extra = f'[providers.{name}]\napi = "openai"\nbase_url = "{provider.url}"\n'
    extra += f'[prices."{name}:m"]\ninput = 1\noutput = 10'
    async with dispatch(
        engineer=(f"{name}:m",), extra=extra, environment={"OPENAI_API_KEY": "dummy"}
    ) as opened:
        await opened.ask()
        assert opened.spent() == provider.bill
    assert set(provider.requests[0]) - {"service_tier"} == {"model", "messages", "response_format", field}


@pytest.mark.parametrize(
    ("chain", "pages", "cause"),
    [
        (ENGINEER, {"/key": Raw(401)}, "HTTP 401"),
        (ENGINEER, {"/key": Raw(200, {"data": {"limit_remaining": 0}})}, "used up"),
        (ENGINEER, {"/models": Raw(500)}, "HTTP 500"),
        (f"openrouter:{ENGINEER}:online", {}, "web search"),
        ("local:absent", {}, "no such model; it has acme/builder"),
    ],
)
async def test_a_probe_finds_faults_for_free(dispatch, provider, chain, pages, cause):
    provider.pages |= pages
    local = f'[providers.local]\napi = "openai"\nbase_url = "{provider.url}"\nfree = true'
    async with dispatch(engineer=(chain,), extra=local) as opened:
        [probed] = opened.table.routes["engineer"].chain
        with pytest.raises(LinkError, match=cause):
            await opened.adapters[probed.provider].probe(probed)
    assert provider.requests == []


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("anthropic/claude-sonnet-4.6", "anthropic/claude-4.6-sonnet-20260217", True),
        ("anthropic/claude-opus-4.8", "claude-opus-4-8", True),
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("Qwen3-1.7B-Q4_K_M", "/models/Qwen3-1.7B-Q4_K_M.gguf", True),
        ("llama3.2", "llama3.2:latest", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("claude-opus-4.5", "claude-opus-5.4", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("qwen3:8b", "qwen3:0.6b", False),
    ],
)
def test_model_names(one, other, same):
    assert same_model(one, other) is same

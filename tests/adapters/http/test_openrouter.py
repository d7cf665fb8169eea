"""What is sent to OpenRouter, and how its catalogue sets the endpoints and the price."""

from decimal import Decimal
from itertools import count

import pytest

from harness.contracts.brief import Brief
from harness.errors import FailClosedError
from harness.routing.health import Health
from tests.support.provider import ABSTAIN, ENGINEER, INPUT, OUTPUT, Raw, endpoint


@pytest.fixture(autouse=True)
def _working_engineer(provider):
    provider.script(ENGINEER, ABSTAIN)


def engineer_with(options):
    return (f'{{ link = "openrouter:{ENGINEER}", {options} }}',)


def max_completion_prices(provider):
    return [request["provider"]["max_price"]["completion"] for request in provider.requests]


def never_resting():
    return Health(clock=count(step=1000).__next__)


async def test_the_request_carries_the_limits_that_make_its_reservation_true(dispatch, provider):
    provider.endpoints[ENGINEER] = [endpoint("cheap"), endpoint("dear", INPUT * 3, OUTPUT * 2)]
    async with dispatch(engineer=engineer_with('effort = "high"')) as opened:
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
    async with dispatch(engineer=engineer_with('pin = ["b", "a"]')) as opened:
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
    assert "max_tokens" not in provider.requests[0]


async def test_reasoning_that_is_mandatory_is_not_asked_to_stop(dispatch, provider):
    provider.pages["/models"] = Raw(200, {"data": [{"id": ENGINEER, "reasoning": {"mandatory": True}}]})
    async with dispatch(engineer=engineer_with('effort = "none"')) as opened:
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
    async with dispatch(engineer=engineer_with(options) if options else (ENGINEER,)) as opened:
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
    assert max_completion_prices(provider) == ["10", "30"]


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
    assert max_completion_prices(provider) == ["10", "10", "10", "20"]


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


async def test_claude_is_told_where_the_cacheable_text_ends(dispatch, provider):
    provider.script("anthropic/claude-x", ABSTAIN)
    async with dispatch(engineer=("anthropic/claude-x",)) as opened:
        await opened.ask()
    cached, rest = provider.requests[0]["messages"][1]["content"]
    assert cached["text"] == "The goal.\n"
    assert cached["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" not in rest

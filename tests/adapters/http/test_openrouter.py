"""What is sent to OpenRouter, and how its catalogue sets the endpoints and the price."""

from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from harness.adapters.messages import Message, ModelRequest, Text
from harness.contracts.brief import Brief
from harness.errors import FailClosedError, LinkError, OutOfCreditError
from harness.ledger.accounts import CallLabel
from harness.runtime.account import AttemptAccount
from tests.support.provider import ABSTAIN, ENGINEER, INPUT, OUTPUT, Raw, endpoint


@pytest.fixture(autouse=True)
def _working_engineer(provider):
    provider.script(ENGINEER, ABSTAIN)


def engineer_with(options):
    return (f'{{ link = "openrouter:{ENGINEER}", {options} }}',)


def max_completion_prices(provider):
    return [request["provider"]["max_price"]["completion"] for request in provider.requests]


NO_ENDPOINTS = Raw(404, {"error": {"message": f"No endpoints found for {ENGINEER}."}})
HELLO = ModelRequest(
    system="", messages=[Message("user", [Text("Hi.")])], max_output_tokens=1000, timeout_seconds=60
)


async def attempt(opened, **changes):
    """Make one attempt on the engineer's link. Returns its error, or None if it was answered."""
    [link] = opened.table.routes["engineer"].chain
    account = AttemptAccount(opened.run, CallLabel("step", "engineer", link.provider, link.model, 1))
    try:
        await opened.adapters[link.provider].complete(link, replace(HELLO, **changes), account)
    except LinkError as error:
        return error
    return None


async def probe(opened):
    [link] = opened.table.routes["engineer"].chain
    return await opened.adapters[link.provider].probe(link)


async def test_the_request_carries_the_limits_that_make_its_reservation_true(dispatch, provider):
    provider.endpoints[ENGINEER] = [endpoint("cheap"), endpoint("dear", INPUT * 3, OUTPUT * 2)]
    async with dispatch(engineer=engineer_with('effort = "high"')) as opened:
        await opened.ask()
        assert opened.reserved[0] > 1000 * OUTPUT * 2 + 1024 * INPUT * 3
    [request] = provider.requests
    assert request["provider"] == {
        "require_parameters": True,
        "max_price": {"prompt": "3.06", "completion": "20.4", "request": "0"},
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
    assert routing["max_price"]["prompt"] == "2.04"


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
    assert max_completion_prices(provider) == ["10.2", "30.6"]


async def test_a_bill_at_the_whole_of_max_price_fits_the_reservation(dispatch, provider):
    provider.endpoints[ENGINEER] = [endpoint(prompt=Decimal(0))]
    async with dispatch() as opened:
        await attempt(opened)
        [max_price] = max_completion_prices(provider)
        assert opened.reserved == [1000 * Decimal(max_price) / 10**6 * Decimal("1.05")]


async def test_a_call_is_tried_again_at_a_price_that_has_risen(dispatch, provider):
    def serves_at_20(request):
        provider.endpoints[ENGINEER] = [endpoint(completion=OUTPUT * 2)]
        return ABSTAIN if Decimal(request["provider"]["max_price"]["completion"]) > 20 else Raw(404)

    provider.script(ENGINEER, ABSTAIN, serves_at_20)
    async with dispatch() as opened:
        await opened.ask()
        await opened.ask()
    assert max_completion_prices(provider) == ["10.2", "10.2", "20.4"]
    assert provider.lookups == ["/models", f"/models/{ENGINEER}/endpoints"] * 2


@pytest.mark.parametrize(
    ("earlier", "not_found", "may_pass"),
    [
        ([], NO_ENDPOINTS, False),
        ([ABSTAIN], NO_ENDPOINTS, True),
        ([ABSTAIN], Raw(404), False),
        ([ABSTAIN], Raw(404, {"error": {"availability": {"code": "no_endpoints"}}}), True),
        ([ABSTAIN], Raw(404, {"error": {"availability": {"code": "model_deprecated"}}}), False),
    ],
)
async def test_a_404_with_no_change_of_price_may_pass_only_for_a_model_that_has_answered(
    dispatch, provider, earlier, not_found, may_pass
):
    provider.script(ENGINEER, *earlier, not_found)
    async with dispatch() as opened:
        for _ in earlier:
            await attempt(opened)
        assert (await attempt(opened)).may_pass is may_pass


async def test_a_model_that_is_no_longer_listed_is_not_waited_for(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN, NO_ENDPOINTS)
    async with dispatch() as opened:
        await attempt(opened)
        del provider.endpoints[ENGINEER]
        assert not (await attempt(opened)).may_pass


async def test_a_listed_model_whose_endpoints_have_gone_is_waited_for_until_they_return(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN, NO_ENDPOINTS, ABSTAIN)
    async with dispatch() as opened:
        await attempt(opened)
        provider.endpoints[ENGINEER] = []
        assert (await attempt(opened)).may_pass
        assert (await attempt(opened)).may_pass
        provider.endpoints[ENGINEER] = [endpoint()]
        assert await attempt(opened) is None


@pytest.mark.parametrize(
    ("path", "outage"),
    [
        *(("/models", Raw(status)) for status in (400, 401, 403, 503)),
        ("/models", Raw(200, b"<html>Back soon</html>")),
        ("/models", Raw(200, {"data": []})),
        (f"/models/{ENGINEER}/endpoints", Raw(403)),
        (f"/models/{ENGINEER}/endpoints", Raw(200, {"data": {"endpoints": "soon"}})),
    ],
)
async def test_known_prices_outlast_a_catalogue_that_is_down(dispatch, provider, path, outage):
    provider.script(ENGINEER, ABSTAIN, Raw(404), ABSTAIN)
    async with dispatch() as opened:
        await attempt(opened)
        provider.pages[path] = outage
        await attempt(opened)
        assert await attempt(opened) is None
    assert provider.lookups.count("/models") == 2
    assert max_completion_prices(provider) == ["10.2"] * 3


HOSTS = [
    endpoint("google-vertex", provider_name="Google"),
    endpoint("google-vertex/europe", completion=OUTPUT * 2, provider_name="Google"),
    endpoint("google-ai-studio", provider_name="Google AI Studio"),
    endpoint("amazon-bedrock"),
]


@pytest.mark.parametrize(
    ("options", "ignored", "only", "ignore"),
    [
        ("", ["Google"], ["google-ai-studio", "amazon-bedrock"], ["google-vertex"]),
        ("", ["Google", "Amazon Bedrock"], ["google-ai-studio"], ["amazon-bedrock", "google-vertex"]),
        ("", ["Google", "Google AI Studio", "Amazon Bedrock"], None, None),
        ("", ["Nobody"], None, None),
        ('pin = ["google-vertex", "amazon-bedrock"]', ["Google"], ["amazon-bedrock"], ["google-vertex"]),
        ('pin = ["google-vertex"]', ["Google"], ["google-vertex"], None),
    ],
)
async def test_an_upstream_that_refused_is_left_out_if_another_is_allowed(
    dispatch, provider, options, ignored, only, ignore
):
    provider.endpoints[ENGINEER] = HOSTS
    async with dispatch(engineer=engineer_with(options) if options else (ENGINEER,)) as opened:
        await attempt(opened, ignored_upstreams=ignored)
    routing = provider.requests[0]["provider"]
    assert routing.get("only") == only
    assert routing.get("ignore") == ignore


TWO_NAMES = [
    endpoint("azure", completion=OUTPUT * 3, supported_parameters=["max_completion_tokens"]),
    endpoint("openai", supported_parameters=["max_tokens"]),
]


def limit_names(provider):
    return [name for request in provider.requests for name in request if name.startswith("max_")]


async def test_the_name_that_every_endpoint_takes_is_preferred(dispatch, provider):
    both = endpoint("openai", supported_parameters=["max_tokens", "max_completion_tokens"])
    provider.endpoints[ENGINEER] = [TWO_NAMES[0], both]
    async with dispatch() as opened:
        await attempt(opened)
    assert limit_names(provider) == ["max_completion_tokens"]
    assert "only" not in provider.requests[0]["provider"]


@pytest.mark.parametrize("failure", [NO_ENDPOINTS, Raw(503)])
async def test_endpoints_that_take_the_other_name_set_no_price_until_they_are_needed(
    dispatch, provider, failure
):
    provider.endpoints[ENGINEER] = TWO_NAMES
    provider.script(ENGINEER, failure, ABSTAIN)
    async with dispatch() as opened:
        await opened.ask()
    assert limit_names(provider) == ["max_tokens", "max_completion_tokens"]
    assert max_completion_prices(provider) == ["10.2", "30.6"]


async def test_a_404_under_both_names_is_final(dispatch, provider):
    provider.endpoints[ENGINEER] = TWO_NAMES
    provider.script(ENGINEER, NO_ENDPOINTS)
    async with dispatch() as opened:
        await attempt(opened)
        assert not (await attempt(opened)).may_pass


async def test_a_pins_order_chooses_the_name(dispatch, provider):
    provider.endpoints[ENGINEER] = TWO_NAMES
    async with dispatch(engineer=engineer_with('pin = ["azure", "openai"]')) as opened:
        await attempt(opened)
    assert limit_names(provider) == ["max_completion_tokens"]


async def test_each_probe_asks_what_the_key_may_still_spend(dispatch, provider):
    async with dispatch() as opened:
        provider.pages["/key"] = Raw(200, {"data": {"limit_remaining": 1.5}})
        assert (await probe(opened)).credit == 1_500_000_000
        provider.pages["/key"] = Raw(200, {"data": {"limit_remaining": 0}})
        with pytest.raises(OutOfCreditError):
            await probe(opened)


@pytest.mark.parametrize(("listed", "day"), [("2027-01-28", date(2027, 1, 28)), (None, None), ("soon", None)])
async def test_a_probe_tells_when_a_model_retires(dispatch, provider, listed, day):
    provider.pages["/models"] = Raw(200, {"data": [{"id": ENGINEER, "expiration_date": listed}]})
    async with dispatch() as opened:
        assert (await probe(opened)).retires_on == day


async def test_the_tables_price_overrides_the_catalogue(dispatch, provider):
    async with dispatch(extra=f'[prices."openrouter:{ENGINEER}"]\ninput = 7\noutput = 70.5') as opened:
        await opened.ask()
    assert provider.requests[0]["provider"]["max_price"]["completion"] == "71.91"


async def test_claude_is_told_where_the_cacheable_text_ends(dispatch, provider):
    provider.script("anthropic/claude-x", ABSTAIN)
    async with dispatch(engineer=("anthropic/claude-x",)) as opened:
        await opened.ask()
    cached, rest = provider.requests[0]["messages"][1]["content"]
    assert cached["text"] == "The goal.\n"
    assert cached["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" not in rest

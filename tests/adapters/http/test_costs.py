"""What a request is charged, given the usage that its reply reports."""

import json
from decimal import Decimal

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, Raw


def completion(**usage):
    choices = [{"message": {"content": json.dumps(ABSTAIN)}, "finish_reason": "stop"}]
    return Raw(200, {"choices": choices, "usage": {"prompt_tokens": 1000, "completion_tokens": 10, **usage}})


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

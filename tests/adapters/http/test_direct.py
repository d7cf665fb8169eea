"""The vendors' own APIs, and latency as an input to routing."""

from decimal import Decimal

import pytest

from harness.errors import FailClosedError
from tests.support.dispatch import priced, vendors_at
from tests.support.formats import output_limit
from tests.support.provider import BACKUP, ENGINEER, KEY, Raw, Says, envelope

ABSTAIN = envelope("abstain")
LINKS = ["anthropic:m", "openai:m", "google:m", "deepseek:m", "moonshot:m", "xai:m"]


@pytest.mark.parametrize("link", LINKS)
async def test_each_vendor_gets_its_key_a_limit_and_the_schema(dispatch, provider, link):
    provider.script("m", ABSTAIN)
    async with dispatch(engineer=(link,), extra=priced(link), environment=vendors_at(provider)) as opened:
        answer = await opened.ask()
        assert answer.envelope.decision == "abstain"
        assert answer.model == "m"
        assert opened.bases == ["computed"]
        assert opened.spent() == provider.bill
    assert output_limit(provider.requests[0]) == 1000
    assert "additionalProperties" in str(provider.requests[0])
    assert provider.keys <= {KEY, f"Bearer {KEY}"}


@pytest.mark.parametrize("link", LINKS[:3])
@pytest.mark.parametrize(
    ("reply", "kind", "basis"),
    [
        (Raw(529), "transient", "released"),
        (Raw(401), "account", "released"),
        (Raw(200, {}), "transient", "assumed"),
        (Says("{", finish="length"), "malformed", "computed"),
        (Says(ABSTAIN, model="another"), "unavailable", "assumed"),
    ],
)
async def test_faults(dispatch, provider, link, reply, kind, basis):
    provider.script("m", reply)
    async with dispatch(engineer=(link,), extra=priced(link), environment=vendors_at(provider)) as opened:
        with pytest.raises(FailClosedError):
            await opened.ask()
        assert opened.failures[0] == kind
        assert opened.bases[0] == basis


async def test_a_listed_model_is_charged_its_list_price_with_cache_reads_and_writes(dispatch, provider):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 200}
    reply = {"content": [{"type": "text", "text": "no"}], "usage": usage | {"output_tokens": 50}}
    provider.script("claude-haiku-4-5", Raw(200, reply), Raw(404))
    async with dispatch(engineer=("anthropic:claude-haiku-4-5",), environment=vendors_at(provider)) as opened:
        with pytest.raises(FailClosedError):
            await opened.ask()
        assert opened.spent() == Decimal(10 + 10 + 250 + 250) / 10**6


@pytest.mark.parametrize("model", ["claude-unheard-of", "claude-haiku-4-5-turbo", "claude-haiku-4-9"])
async def test_a_model_with_no_price_of_its_own_is_not_called(dispatch, provider, model):
    async with dispatch(engineer=(f"anthropic:{model}",), environment=vendors_at(provider)) as opened:
        with pytest.raises(FailClosedError, match="has no price"):
            await opened.ask()
    assert provider.requests == []


async def test_a_slow_link_goes_last_and_is_still_used_if_the_rest_fail(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=0.1))
    provider.script(BACKUP, ABSTAIN, Raw(404))
    async with dispatch(engineer=(ENGINEER, BACKUP), limits="slow_seconds = 0.05") as opened:
        answered = [(await opened.ask()).link.model for _ in range(5)]
        assert answered == [ENGINEER, ENGINEER, ENGINEER, BACKUP, ENGINEER]
        assert opened.failures == ["slow", "slow", "unavailable"]

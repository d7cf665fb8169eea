"""The vendors' own APIs, and servers that speak like them."""

from decimal import Decimal

import pytest

from harness.errors import FailClosedError
from tests.support.dispatch import priced, vendors_at
from tests.support.formats import output_limit
from tests.support.provider import ABSTAIN, KEY, Raw, Says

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
async def test_a_bad_reply_is_classified_and_charged(dispatch, provider, link, reply, kind, basis):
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
    sent_fields = set(provider.requests[0]) - {"service_tier", "stream", "stream_options"}
    assert sent_fields == {"model", "messages", "response_format", field}

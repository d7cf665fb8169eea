"""Checking a link before it is used."""

import pytest

from harness.errors import LinkError
from tests.support.provider import ENGINEER, Raw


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

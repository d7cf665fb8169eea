"""Finding out whether a server is Ollama."""

import pytest

from harness.adapters.http.direct import AnthropicAdapter, OpenAIAdapter
from harness.adapters.registry import adapter_for
from harness.routing.table import load_table
from tests.adapters.http.ollama.cases import GOOD_REPLY, assert_refuses_a_long_prompt
from tests.support.dispatch import priced, table_text
from tests.support.provider import KEY, Raw

FAILING_PAGES = [Raw(429), Raw(500), Raw(503), Raw(200, b"", {"content-encoding": "br"})]


@pytest.mark.parametrize("path", ["", "/v1/"])
async def test_ollama_is_known_with_no_v1_and_charged_its_price(local, provider, path):
    provider.pages["/api/chat"] = Raw(200, GOOD_REPLY)
    async with local("keyed:m", path=path) as opened:
        await opened.ask()
        assert opened.spent() * 10**6 == 100
    assert provider.keys == {f"Bearer {KEY}"}


@pytest.mark.parametrize("front_page", [*FAILING_PAGES, Raw(200, b"<html>"), Raw(401), Raw(404)])
async def test_ollama_is_known_without_its_front_page(local, provider, front_page):
    provider.pages |= {
        "/": front_page,
        "/v1/models": Raw(200, {"data": [{"id": "me/m:latest", "owned_by": "me"}]}),
    }
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened)


@pytest.mark.parametrize("page", FAILING_PAGES)
async def test_no_prompt_is_sent_until_it_is_known(local, provider, page):
    working = dict(provider.pages)
    provider.pages |= dict.fromkeys(working, page)
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened, "api/version failed, so the server may be an Ollama")
        assert provider.requests == []
        assert provider.others == []
        provider.pages = working
        assert (await opened.ask()).envelope.decision == "abstain"


async def test_behind_a_proxy_that_hides_its_own_routes_it_is_refused(local, provider):
    provider.pages |= {"/": Raw(404), "/api/version": Raw(404)}
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened, "have its proxy pass on /api/version")


async def test_as_openrouter_it_is_refused(local):
    async with local("openrouter:m") as opened:
        await assert_refuses_a_long_prompt(opened, 'give it a provider with api = "openai"')


@pytest.mark.parametrize(
    ("front_page", "version_page"),
    [
        *(
            (front_page, Raw(404))
            for front_page in (Raw(200, b"<html>"), Raw(401), Raw(404), Raw(501), *FAILING_PAGES)
        ),
        (Raw(503), Raw(503)),
        (Raw(200, b"<html>"), Raw(200, {"version": "0.7.0"})),
    ],
)
async def test_any_other_server_keeps_openais_route_and_is_asked_once(
    local, provider, front_page, version_page, capsys
):
    provider.pages |= {
        "/": front_page,
        "/api/version": version_page,
        "/v1/models": Raw(200, {"data": [{"id": "m"}]}),
    }
    async with local() as opened:
        await opened.ask()
        await opened.ask()
    assert len(provider.requests) == 2
    assert sorted(provider.lookups) == ["/", "/api/version", "/v1/models"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["openai", "anthropic", "deepseek", "moonshot", "xai"])
def test_a_vendors_own_address_is_not_asked_what_it_is(tmp_path, name):
    (routes := tmp_path / "routes.toml").write_text(table_text((f"{name}:m",), extra=priced(f"{name}:m")))
    assert type(adapter_for(load_table(routes, {}).providers[name])) in (OpenAIAdapter, AnthropicAdapter)

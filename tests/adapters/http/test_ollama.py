"""A server that turns out to be Ollama. tests/llama has the real one."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from harness.adapters.http.direct import Anthropic, OpenAI
from harness.adapters.messages import Attachment
from harness.adapters.registry import adapter_for
from harness.errors import FailClosedError
from harness.routing.table import load_table
from tests.support.dispatch import BRIEF, priced, table_text
from tests.support.fake_cli import install
from tests.support.formats import output_limit
from tests.support.gateway import gateway_client
from tests.support.ollama import CONTEXT, Ollama, calls, calls_with_tools, vendors_at_ollama
from tests.support.provider import ABSTAIN, KEY, Raw, Says

LINK = '{ link = "local:m", context_tokens = 16384, effort = "none" }'
WHOLE = {"model": "m", "message": {"content": json.dumps(ABSTAIN)}, "done": True, "done_reason": "stop"}
WHOLE |= {"prompt_eval_count": 30, "eval_count": 7}
LONG = "a " * (CONTEXT + 1)
REFUSAL = "too long for Ollama's context .* larger OLLAMA_CONTEXT_LENGTH"
FAILING = [Raw(429), Raw(500), Raw(503), Raw(200, b"", {"content-encoding": "br"})]
each_form = pytest.mark.parametrize("form", ["chat", "responses", "messages"])
each_link = pytest.mark.parametrize("link", ["local:m", "keyed:m", "openai:m", "anthropic:m"])
each_age = pytest.mark.parametrize("provider", ["new", "old"], indirect=True)


@pytest.fixture
def provider(request):
    with Ollama() as server:
        if getattr(request, "param", None) == "old":
            server.make_old()
        yield server


@pytest.fixture
def local(dispatch, provider):
    def opened(*links, path="/v1", budget="100"):
        entry = f'api = "openai"\nbase_url = "{provider.origin}{path}"'
        extra = f"[providers.local]\n{entry}\nfree = true\n"
        extra += f'[providers.keyed]\n{entry}\napi_key_env = "OPENAI_API_KEY"\n'
        extra += priced("keyed:m", "openai:m", "anthropic:m", "openrouter:m", "openai:m-cloud")
        environment = vendors_at_ollama(f"{provider.origin}/v1", KEY)
        environment["OPENROUTER_BASE_URL"] = f"{provider.origin}/v1"
        return dispatch(engineer=links or (LINK,), extra=extra, environment=environment, budget=budget)

    return opened


@pytest.fixture
def gateway(local):
    @asynccontextmanager
    async def opened(budget="100"):
        async with (
            local("openai:m", "anthropic:m", budget=budget) as dispatch,
            gateway_client(dispatch, 1000) as client,
        ):
            yield client

    return opened


async def assert_refuses_a_long_prompt(dispatch, words=REFUSAL):
    with pytest.raises(FailClosedError, match=words):
        await dispatch.ask(brief=replace(BRIEF, cached_prefix=LONG))


async def test_it_is_told_its_context_and_to_cut_nothing(local, provider):
    provider.pages["/api/chat"] = Raw(200, WHOLE)
    async with local() as opened:
        await opened.ask()
        answer = await opened.ask(
            brief=replace(BRIEF, attachments=[Attachment("a.png", "image/png", "AAAA")])
        )
        assert answer.envelope.decision == "abstain"
        assert answer.model == "m"
        assert opened.column("SELECT input_tokens || '/' || output_tokens FROM settlements") == ["30/7"] * 2
    sent = provider.others[-1]
    assert provider.requests == []
    assert provider.lookups.count("/") == 1
    assert (sent["truncate"], sent["shift"], sent["think"], sent["stream"]) == (False,) * 4
    assert sent["options"] == {"num_ctx": 16384, "num_predict": 1000}
    assert sent["messages"][1]["images"] == ["AAAA"]
    assert "decision" in sent["format"]["required"]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Raw(400, {"error": "the input length exceeds the context length"}), "too_long"),
        (Raw(500, {"error": "the input length exceeds the context length"}), "too_long"),
        (Raw(400, {"error": '"m" does not support thinking'}), "unavailable"),
        (Raw(200, WHOLE | {"done_reason": "length"}), "malformed"),
        (Raw(200, WHOLE | {"done": False}), "transient"),
        (Raw(200, WHOLE | {"model": "another"}), "unavailable"),
    ],
)
async def test_faults(local, provider, reply, kind):
    provider.pages["/api/chat"] = reply
    async with local() as opened:
        with pytest.raises(FailClosedError):
            await opened.ask()
        assert opened.failures[0] == kind


@each_age
@each_link
async def test_a_long_prompt_is_refused_with_its_cause_and_fix(local, provider, link):
    async with local(link) as opened:
        await assert_refuses_a_long_prompt(opened)
        assert opened.failures == ["too_long"]
        assert opened.column("SELECT count(*) FROM reservations") == [len(provider.trials)]
    assert provider.requests == []


@each_age
@each_link
async def test_a_prompt_that_fits_is_answered(local, provider, link):
    async with local(link) as opened:
        assert (await opened.ask()).envelope.decision == "abstain"
    assert provider.requests == []


@pytest.mark.parametrize("path", ["", "/v1/"])
async def test_it_is_known_with_no_v1_and_charged_its_price(local, provider, path):
    provider.pages["/api/chat"] = Raw(200, WHOLE)
    async with local("keyed:m", path=path) as opened:
        await opened.ask()
        assert opened.spent() * 10**6 == 100
    assert provider.keys == {f"Bearer {KEY}"}


@pytest.mark.parametrize("front", [*FAILING, Raw(200, b"<html>"), Raw(401), Raw(404)])
async def test_it_is_known_without_its_front_page(local, provider, front):
    provider.pages |= {
        "/": front,
        "/v1/models": Raw(200, {"data": [{"id": "me/m:latest", "owned_by": "me"}]}),
    }
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened)


@pytest.mark.parametrize("page", FAILING)
async def test_no_prompt_is_sent_until_it_is_known(local, provider, page):
    working = dict(provider.pages)
    provider.pages |= dict.fromkeys(working, page)
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened, "api/version failed, so the server may be an Ollama")
        assert provider.requests + provider.others == []
        provider.pages = working
        assert (await opened.ask()).envelope.decision == "abstain"


async def test_behind_a_proxy_that_hides_its_own_routes_it_is_refused(local, provider):
    provider.pages |= {"/": Raw(404), "/api/version": Raw(404)}
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened, "have its proxy pass on /api/version")


async def test_as_openrouter_it_is_refused(local):
    async with local("openrouter:m") as opened:
        await assert_refuses_a_long_prompt(opened, 'give it a provider with api = "openai"')


async def test_an_old_one_that_does_not_tell_its_context_must_be_upgraded(local, provider):
    provider.make_old()
    provider.pages["/api/ps"] = Raw(200, {"models": [{"name": "m:latest"}]})
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened, "upgrade it to 0.12.6 or later")


async def test_an_old_one_is_held_to_the_models_own_context(local, provider):
    provider.make_old()
    facts = {"general.architecture": "llama", "llama.context_length": CONTEXT}
    provider.pages["/api/show"] = Raw(200, {"model_info": facts})
    provider.pages["/api/ps"] = Raw(200, {"models": [{"name": "m:latest", "context_length": 16384}]})
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened)


@pytest.mark.parametrize(
    ("front", "about"),
    [
        *((front, Raw(404)) for front in (Raw(200, b"<html>"), Raw(401), Raw(404), Raw(501), *FAILING)),
        (Raw(503), Raw(503)),
        (Raw(200, b"<html>"), Raw(200, {"version": "0.7.0"})),
    ],
)
async def test_any_other_server_keeps_openais_route_and_is_asked_once(local, provider, front, about, capsys):
    provider.pages |= {"/": front, "/api/version": about, "/v1/models": Raw(200, {"data": [{"id": "m"}]})}
    async with local() as opened:
        await opened.ask()
        await opened.ask()
    assert len(provider.requests) == 2
    assert sorted(provider.lookups) == ["/", "/api/version", "/v1/models"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["openai", "anthropic", "deepseek", "moonshot", "xai"])
def test_a_vendors_own_address_is_not_asked_what_it_is(tmp_path, name):
    (routes := tmp_path / "routes.toml").write_text(table_text((f"{name}:m",), extra=priced(f"{name}:m")))
    assert type(adapter_for(load_table(routes, {}).providers[name])) in (OpenAI, Anthropic)


@each_age
@each_form
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("turns", [[LONG], [LONG, "Yes.", "And?"]], ids=["last turn", "early turn"])
async def test_the_gateway_refuses_a_long_prompt(gateway, provider, form, stream, turns):
    async with gateway() as client:
        reply = await client.make(calls("m", *turns)[form].changed(stream=stream))
    assert reply.status_code == 400
    assert "OLLAMA_CONTEXT_LENGTH" in reply.json()["error"]["message"]
    assert client.gateway.passages[0].fault.kind == "too_long"
    assert provider.requests == []


@each_form
async def test_ollama_counts_the_system_text_the_tools_and_their_results(gateway, provider, form):
    async with gateway() as client:
        await client.make(calls_with_tools("m", "Hello.")[form])
    [trial] = provider.trials
    assert [message["content"] for message in trial["messages"]] == ["Be brief.", "Read a.", "", "Hello."]
    assert trial["messages"][2]["tool_calls"][0]["function"] == {"name": "read", "arguments": {"path": "a"}}
    assert trial["tools"][0]["function"]["parameters"]["required"] == ["path"]


@each_age
@each_form
@pytest.mark.parametrize("stream", [False, True])
async def test_the_gateway_passes_on_a_prompt_that_fits_and_meters_its_trial(gateway, provider, form, stream):
    async with gateway() as client:
        reply = await client.make(calls("m", "Hello.")[form].changed(stream=stream))
        assert client.dispatch.bases == ["computed", "computed"]
    assert reply.status_code == 200
    assert client.gateway.passages[0].fault is None
    assert output_limit(provider.requests[0]) == 1000


async def test_no_trial_is_sent_that_the_budget_cannot_cover(gateway, provider):
    async with gateway(budget="0.001") as client:
        reply = await client.make(calls("m", "Hello.")["chat"])
    assert reply.status_code == 402
    assert provider.others == []


async def test_the_output_limit_goes_by_the_name_that_ollama_reads(gateway, provider):
    async with gateway() as client:
        await client.make(calls("m", "Hello.")["chat"].changed(max_completion_tokens=7))
    assert provider.requests[0]["max_tokens"] == 7


@each_form
async def test_a_reply_may_not_push_the_prompt_out(gateway, provider, form):
    provider.script("m", Says("On and on.", output_tokens=1000))
    async with gateway() as client:
        await client.make(calls("m", "a " * (CONTEXT - 100))[form])
    assert output_limit(provider.requests[0]) == 68
    assert client.gateway.passages[0].fault.kind == "too_long"


async def test_a_reply_at_its_limit_is_truncated_though_ollama_calls_it_complete(gateway, provider):
    provider.script("m", Says("On and on.", output_tokens=1000))
    async with gateway() as client:
        await client.make(calls("m", "Hello.")["responses"])
    assert client.gateway.passages[0].truncated
    assert client.gateway.passages[0].fault is None


@pytest.mark.parametrize(("words", "code", "failures"), [(1, 0, []), (CONTEXT + 1, 4, [("too_long",)])])
def test_an_agent_clis_prompt_is_refused_only_if_it_is_too_long(terminal, provider, words, code, failures):
    install(terminal, f"finish(ask('m', system='a ' * {words}))")
    terminal.environment |= vendors_at_ollama(f"{provider.origin}/v1", KEY)
    terminal.routes.write_text(f'[routes.cheap]\nchain = ["claude:m"]\n{priced("claude:m")}')
    result = terminal.delegate("cheap", "Hi.", "--driver", "none", cwd=terminal.project)
    assert result.code == code, result.err
    assert terminal.query("SELECT kind FROM failures") == failures


async def test_the_room_is_found_for_a_model_that_was_unloaded(gateway, provider):
    provider.pages["/api/ps"] = Raw(200, {"models": []})
    async with gateway() as client:
        await client.make(calls("m", "a " * (CONTEXT - 400))["chat"])
    assert output_limit(provider.requests[0]) == 250


async def test_the_context_is_found_under_another_name_for_the_same_weights(gateway, provider):
    provider.pages["/api/ps"] = Raw(200, {"models": [{"name": "twin:latest", "context_length": CONTEXT}]})
    provider.pages["/api/show"] = Raw(200, {"modelfile": "# FROM m\nFROM /blobs/sha256-1\n"})
    async with gateway() as client:
        await client.make(calls("m", "a " * (CONTEXT - 400))["chat"])
    assert output_limit(provider.requests[0]) == 368


async def test_a_cloud_model_keeps_its_output_limit(gateway, provider):
    provider.script("m-cloud", "Hello.")
    async with gateway() as client:
        await client.make(calls("m-cloud", "a " * (CONTEXT - 400))["chat"])
    assert output_limit(provider.requests[0]) == 1000


@pytest.mark.parametrize(
    ("form", "fields", "named"),
    [
        ("responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("messages", {"messages": [{"role": "user", "content": [{"type": "document"}]}]}, "document"),
    ],
)
async def test_a_part_that_ollama_would_leave_out_is_refused(gateway, provider, form, fields, named):
    async with gateway() as client:
        reply = await client.make(calls("m", "Hello.")[form].changed(**fields))
    assert reply.status_code == 400
    assert named in reply.json()["error"]["message"]
    assert provider.requests == []

"""Other programs' requests to Ollama, whose prompts the gateway measures first."""

import pytest

from tests.adapters.http.ollama.cases import LONG_PROMPT, each_version
from tests.support.dispatch import priced
from tests.support.fake_cli import install
from tests.support.formats import output_limit
from tests.support.ollama import CONTEXT, calls, calls_with_tools, vendors_at_ollama
from tests.support.provider import KEY, Raw, Says

each_format = pytest.mark.parametrize("api_format", ["chat", "responses", "messages"])


@each_version
@each_format
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "turns", [[LONG_PROMPT], [LONG_PROMPT, "Yes.", "And?"]], ids=["last turn", "early turn"]
)
async def test_the_gateway_refuses_a_long_prompt(gateway, provider, api_format, stream, turns):
    async with gateway() as client:
        reply = await client.make(calls("m", *turns)[api_format].changed(stream=stream))
    assert reply.status_code == 400
    assert "OLLAMA_CONTEXT_LENGTH" in reply.json()["error"]["message"]
    assert client.gateway.proxied_requests[0].fault.kind == "too_long"
    assert provider.requests == []


@each_format
async def test_ollama_counts_the_system_text_the_tools_and_their_results(gateway, provider, api_format):
    async with gateway() as client:
        await client.make(calls_with_tools("m", "Hello.")[api_format])
    [trial] = provider.trials
    assert [message["content"] for message in trial["messages"]] == ["Be brief.", "Read a.", "", "Hello."]
    assert trial["messages"][2]["tool_calls"][0]["function"] == {"name": "read", "arguments": {"path": "a"}}
    assert trial["tools"][0]["function"]["parameters"]["required"] == ["path"]


@each_version
@each_format
@pytest.mark.parametrize("stream", [False, True])
async def test_the_gateway_passes_on_a_prompt_that_fits_and_meters_its_trial(
    gateway, provider, api_format, stream
):
    async with gateway() as client:
        reply = await client.make(calls("m", "Hello.")[api_format].changed(stream=stream))
        assert client.dispatch.bases == ["computed", "computed"]
    assert reply.status_code == 200
    assert client.gateway.proxied_requests[0].fault is None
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


@each_format
async def test_a_reply_may_not_push_the_prompt_out(gateway, provider, api_format):
    provider.script("m", Says("On and on.", output_tokens=1000))
    async with gateway() as client:
        await client.make(calls("m", "a " * (CONTEXT - 100))[api_format])
    assert output_limit(provider.requests[0]) == 68
    assert client.gateway.proxied_requests[0].fault.kind == "too_long"


async def test_a_reply_at_its_limit_is_truncated_though_ollama_calls_it_complete(gateway, provider):
    provider.script("m", Says("On and on.", output_tokens=1000))
    async with gateway() as client:
        await client.make(calls("m", "Hello.")["responses"])
    assert client.gateway.proxied_requests[0].truncated
    assert client.gateway.proxied_requests[0].fault is None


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
    ("api_format", "fields", "named"),
    [
        ("responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("messages", {"messages": [{"role": "user", "content": [{"type": "document"}]}]}, "document"),
    ],
)
async def test_a_part_that_ollama_would_leave_out_is_refused(gateway, provider, api_format, fields, named):
    async with gateway() as client:
        reply = await client.make(calls("m", "Hello.")[api_format].changed(**fields))
    assert reply.status_code == 400
    assert named in reply.json()["error"]["message"]
    assert provider.requests == []

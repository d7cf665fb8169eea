"""A real Ollama cuts no prompt: with a key set, through the gateway, and through harness meter.

OLD_OLLAMA may name a program from before 0.12.6, which is then tried too.
"""

import json
import os
import sys
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx
import pytest

from harness.adapters.messages import Message, ModelRequest, Text
from harness.errors import FailClosedError
from harness.ledger.accounts import CallLabel
from harness.runtime.account import AttemptAccount
from tests.llama.servers import NAMES, add_to_ollama, ollama
from tests.support.dispatch import BRIEF, priced, table_text
from tests.support.gateway import gateway_client
from tests.support.ollama import calls, calls_with_tools, vendors_at_ollama
from tests.support.provider import KEY

CONTEXT = 512
MODEL = NAMES[0]
WITH_TOOLS = "with-tools"
LONG = "1 2 3 4 5 6 7 8 9\n" * 40  # 720 tokens
LINKS = (f"openai:{MODEL}", f"anthropic:{MODEL}", f"keyed:{MODEL}")
TEMPLATE = """{{ range .Tools }}{{ . }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
CLIENT = """
import json, os, sys, httpx
name, path, body = json.loads(sys.argv[1])
key = {"x-api-key": os.environ[name + "_API_KEY"]}
print(httpx.post(os.environ[name + "_BASE_URL"] + path, json=body, headers=key, timeout=600).status_code)
"""


@pytest.fixture(scope="module", params=["ollama", *filter(None, [os.environ.get("OLD_OLLAMA")])])
def url(request, tmp_path_factory):
    # On a busy machine, several threads spend minutes waiting for each other.
    with ollama(tmp_path_factory.mktemp("server"), request.param, CONTEXT, threads=1) as url:
        add_to_ollama(url, WITH_TOOLS, TEMPLATE)
        yield url


@pytest.fixture(params=["chat", "responses", "messages"])
def api_format(request, url):
    path = {"chat": "chat/completions"}.get(request.param, request.param)
    if httpx.post(f"{url}/{path}", json={}, trust_env=False).status_code == 404:
        pytest.skip("this Ollama has no such route")
    return request.param


def providers(url):
    entry = f'[providers.keyed]\napi = "openai"\nbase_url = "{url}"\napi_key_env = "OPENAI_API_KEY"\n'
    return entry + priced(*LINKS, f"openai:{WITH_TOOLS}", f"anthropic:{WITH_TOOLS}")


@pytest.fixture
def gateway(dispatch, url):
    @asynccontextmanager
    async def opened(output_limit=4):
        table = dispatch(engineer=LINKS, environment=vendors_at_ollama(url, KEY), extra=providers(url))
        async with table as opened_dispatch, gateway_client(opened_dispatch, output_limit) as client:
            client.timeout = 600
            yield client

    return opened


@pytest.mark.parametrize("link", LINKS)
async def test_with_a_key_a_long_prompt_is_refused(dispatch, url, link):
    async with dispatch(
        engineer=(link,), environment=vendors_at_ollama(url, KEY), extra=providers(url)
    ) as opened:
        with pytest.raises(FailClosedError, match="OLLAMA_CONTEXT_LENGTH"):
            await opened.ask(brief=replace(BRIEF, cached_prefix=LONG))
        assert opened.failures == ["too_long"]


@pytest.mark.parametrize("link", LINKS)
async def test_with_a_key_a_prompt_that_fits_is_answered(dispatch, url, link):
    async with dispatch(
        engineer=(link,), environment=vendors_at_ollama(url, KEY), extra=providers(url)
    ) as opened:
        [chosen] = opened.table.routes["engineer"].chain
        account = AttemptAccount(opened.run, CallLabel("step", "role", chosen.provider, chosen.model, 1))
        request = ModelRequest(
            system="Be brief.",
            messages=[Message("user", [Text("Say hello.")])],
            max_output_tokens=8,
            timeout_seconds=600,
        )
        reply = await opened.adapters[chosen.provider].complete(chosen, request, account)
    assert "hello" in reply.text.lower()


@pytest.mark.parametrize(
    ("turns", "stream"), [([LONG], False), ([LONG, "Yes.", "And?"], True)], ids=["last turn", "early turn"]
)
async def test_the_gateway_refuses_a_long_prompt(gateway, api_format, turns, stream):
    async with gateway() as client:
        reply = await client.make(calls(MODEL, *turns)[api_format].changed(stream=stream))
    assert reply.status_code == 400
    assert "OLLAMA_CONTEXT_LENGTH" in reply.json()["error"]["message"]


async def test_the_gateway_refuses_a_long_result_of_a_tool(gateway, api_format):
    async with gateway() as client:
        await client.make(calls_with_tools(WITH_TOOLS, LONG)[api_format])
    assert client.gateway.proxied_requests[0].fault.kind == "too_long"


async def test_a_prompt_that_fits_is_answered_and_was_counted_in_full(gateway, api_format, request):
    async with gateway() as client:
        reply = await client.make(calls_with_tools(WITH_TOOLS, "Hello.")[api_format].changed(stream=True))
        counted, really_read = client.dispatch.column(
            "SELECT input_tokens FROM settlements ORDER BY reservation_id"
        )
    assert reply.status_code == 200
    is_old = request.node.callspec.params["url"] != "ollama"
    if is_old:
        assert counted >= really_read
    else:
        assert counted == really_read


async def test_a_long_reply_pushes_none_of_the_prompt_out(gateway):
    counting = "Go on counting to 500: " + ", ".join(map(str, range(1, 103)))
    async with gateway(output_limit=2000) as client:
        reply = await client.make(calls(MODEL, counting)["chat"].changed(temperature=0))
        used = client.dispatch.column("SELECT max(input_tokens + output_tokens) FROM settlements")
    assert reply.status_code == 200
    assert CONTEXT - 100 < used[0] <= CONTEXT


@pytest.mark.parametrize(("prompt", "status"), [("Hello.", "200"), (LONG, "400")], ids=["short", "long"])
def test_meter(terminal, url, prompt, status):
    """In one format, since the tests above take the same gateway through each."""
    terminal.environment |= vendors_at_ollama(url, KEY)
    terminal.routes.write_text(table_text(extra=providers(url)))
    call = calls(MODEL, prompt)["chat"]
    program = (sys.executable, "-c", CLIENT, json.dumps([call.upstream.upper(), call.path, call.body]))
    limits = ("--budget", 1, "--max-output-tokens", 4, "--routes", terminal.routes)
    result = terminal.harness("meter", *limits, "--", *program)
    assert result.out.splitlines()[0] == status
    assert ("too long for Ollama's context" in result.out + result.err) == (status == "400")

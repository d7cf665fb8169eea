"""A scripted Ollama in place of the usual provider. tests/llama has the real one."""

from contextlib import asynccontextmanager

import pytest

from tests.support.dispatch import priced
from tests.support.gateway import gateway_client
from tests.support.ollama import Ollama, vendors_at_ollama
from tests.support.provider import KEY

LINK = '{ link = "local:m", context_tokens = 16384, effort = "none" }'


@pytest.fixture
def provider(request):
    with Ollama() as server:
        if getattr(request, "param", None) == "old":
            server.make_old()
        yield server


@pytest.fixture
def local(dispatch, provider):
    """Opens a dispatcher whose providers all lead to the scripted Ollama."""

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

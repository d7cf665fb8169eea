"""httpx with a client for each connection, which halves its CPU, and no retry, validation or ledger."""

import asyncio

import httpx

from benchmarks.overhead.clients.load import KEY, MAX_TOKENS, ORDERS, PROMPT, SYSTEM, URL, Review, drive

_TLS = httpx.create_ssl_context()
_SCHEMA = {"name": "Review", "schema": Review.model_json_schema()}
_idle: list[httpx.AsyncClient] = []


def new_client() -> httpx.AsyncClient:
    if not ORDERS.tuned:
        return httpx.AsyncClient(verify=_TLS, timeout=None, trust_env=False)
    from httpx_aiohttp import AiohttpTransport

    return httpx.AsyncClient(transport=AiohttpTransport(_TLS), timeout=None)


async def call() -> object:
    client = _idle.pop() if _idle else new_client()
    body = {
        "model": ORDERS.primary,
        "messages": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": PROMPT}],
        "max_tokens": MAX_TOKENS,
        "response_format": {"type": "json_schema", "json_schema": _SCHEMA},
    }
    reply = await client.post(
        f"{URL}/chat/completions", json=body, headers={"authorization": f"Bearer {KEY}"}
    )
    _idle.append(client)
    return reply.raise_for_status().json()["choices"][0]["message"]["content"]


asyncio.run(drive(call))

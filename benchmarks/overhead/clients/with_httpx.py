"""httpx with a client for each connection, which halves its CPU, and no retry, validation or ledger."""

import asyncio
import json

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
        "stream": True,
    }
    headers = {"authorization": f"Bearer {KEY}"}
    async with client.stream("POST", f"{URL}/chat/completions", json=body, headers=headers) as reply:
        lines = reply.raise_for_status().aiter_lines()
        events = [json.loads(line[5:]) async for line in lines if line.startswith("data: {")]
    _idle.append(client)
    return "".join(event["choices"][0]["delta"]["content"] for event in events)


asyncio.run(drive(call))

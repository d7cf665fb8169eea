"""LiteLLM's proxy server, with a key that has a budget. It reserves each request's worst case in memory.

The key comes from a custom authentication function, so that the proxy needs no database.
"""

import asyncio
import os
import socket
from pathlib import Path

import httpx
import uvicorn
import yaml
from litellm.proxy.proxy_server import app

from benchmarks.overhead.clients.load import KEY, MAX_TOKENS, ORDERS, PROMPT, SYSTEM, URL, drive

_AUTHENTICATION = """
from fastapi import Request
from litellm.proxy._types import UserAPIKeyAuth


async def authenticate(request: Request, api_key: str) -> UserAPIKeyAuth:
    return UserAPIKeyAuth(api_key=api_key, token=api_key, max_budget={cap})
"""
_MODEL = {
    "model": f"openrouter/{ORDERS.primary}",
    "api_base": URL,
    "api_key": KEY,
    "input_cost_per_token": 1e-8,
    "output_cost_per_token": 1e-5,
}
_CONFIG = {
    "model_list": [{"model_name": "primary", "litellm_params": _MODEL}],
    "litellm_settings": {"telemetry": False},
    "general_settings": {
        "master_key": f"sk-master-{KEY}",
        "custom_auth": "authentication.authenticate",
        "custom_auth_run_common_checks": True,
    },
}
_BODY = {
    "model": "primary",
    "messages": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": PROMPT}],
    "max_tokens": MAX_TOKENS,
}


async def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/chat/completions"
        async with httpx.AsyncClient(headers={"authorization": f"Bearer sk-{KEY}"}, timeout=300) as client:

            async def call() -> None:
                reply = await client.post(url, json=_BODY)
                if reply.is_error:
                    raise RuntimeError(reply.text)

            await drive(call)
        server.should_exit = True
        await serving


Path("authentication.py").write_text(_AUTHENTICATION.format(cap=ORDERS.cap))
Path("config.yaml").write_text(yaml.safe_dump(_CONFIG))
os.environ["CONFIG_FILE_PATH"] = os.path.abspath("config.yaml")
asyncio.run(main())

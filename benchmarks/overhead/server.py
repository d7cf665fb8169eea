"""One loopback stand-in for OpenRouter, for every contender. It keeps its own bill and clock."""

import asyncio
import json
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from threading import Thread
from typing import Any

import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from benchmarks.overhead.conversation import PRICING, READER, Script

ENGINEER = "acme/builder"
EVOLVER = "acme/evolver"
DEAD = "dune/dead"
MODELS = (ENGINEER, EVOLVER, DEAD, READER, "crux/doubter", "dune/judge", "dune/backup")
USD_A_CALL = 0.01
_PRICING = {"prompt": "0.00000001", "completion": "0.00001"}
_USAGE = {"prompt_tokens": 1200, "completion_tokens": 1000, "total_tokens": 2200, "cost": USD_A_CALL}
_REASONS = {"why": "It follows.", "evidence": [{"kind": "argument", "ref": "", "text": "It follows."}]}


@dataclass
class Account:
    """All that one contender has sent. Its name is its API key."""

    delay: Callable[[], float] = lambda: 0
    seconds_to_fail: float = 0
    script: Script | None = None
    """For a call with tools."""
    on_request: Callable[[int], None] = lambda _: None
    requests: Counter[str] = field(default_factory=Counter)
    spans: list[tuple[float, float]] = field(default_factory=list)
    at_once: int = 0
    most_at_once: int = 0


class Server:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}/api/v1"
        self.accounts: dict[str, Account] = {}
        self._numbers = count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        response = await self._complete(request) if request.method == "POST" else _look_up(scope["path"])
        await response(scope, receive, send)

    async def _complete(self, request: Request) -> Response:
        account = self.accounts[request.headers["authorization"].removeprefix("Bearer ")]
        asked = await request.json()
        arrived = time.monotonic()
        account.requests[model := asked["model"]] += 1
        if model == DEAD:
            await asyncio.sleep(account.seconds_to_fail)
            return JSONResponse({"error": {"code": 503, "message": "It is down."}}, 503)
        account.on_request(account.requests[model])
        account.at_once += 1
        account.most_at_once = max(account.most_at_once, account.at_once)
        await asyncio.sleep(account.delay())
        account.at_once -= 1
        account.spans.append((arrived, time.monotonic()))
        message: dict[str, Any] = {
            "role": "assistant",
            "content": _words(model, number := next(self._numbers)),
        }
        choice = {"index": 0, "finish_reason": "stop", "native_finish_reason": "stop"}
        reply = {"id": f"gen-{number}", "created": 1, "model": model, "provider": "Main", "usage": _USAGE}
        if account.script:
            message, reply["usage"] = account.script.reply_to(asked, len(await request.body()))
            choice |= {"finish_reason": "tool_calls", "native_finish_reason": "tool_calls"}
        if asked.get("stream"):
            event = json.dumps(
                reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
            )
            return StreamingResponse(_stream(event), media_type="text/event-stream")
        return JSONResponse(reply | {"object": "chat.completion", "choices": [choice | {"message": message}]})


async def _stream(event: str) -> AsyncIterator[str]:
    yield f"data: {event}\n\n"
    await asyncio.sleep(0.02)  # a gateway that held the first event back would show
    yield "data: [DONE]\n\n"


def _words(model: str, number: int) -> str:
    """Each proposal is a new program, and none is better."""
    program = f"VALUE = {number}\n"
    if model == EVOLVER:
        return f"```python\n{program}```"
    if model == ENGINEER:
        edits = [{"path": "program.py", "old": "", "new": program}]
        return json.dumps({"decision": "propose", **_REASONS, "edits": edits})
    return json.dumps({"decision": "approve", **_REASONS})


def _look_up(path: str) -> Response:
    found: Any = {"limit_remaining": None}
    if path.endswith("/models"):
        found = [{"id": model} for model in MODELS]
    elif path.endswith(f"{READER}/endpoints"):
        endpoint = {"tag": "main", "pricing": PRICING, "context_length": 200_000}
        found = {
            "endpoints": [
                endpoint | {"provider_name": "Main", "supported_parameters": ["tools", "max_tokens"]}
            ]
        }
    elif path.endswith("/endpoints"):
        found = {"endpoints": [{"tag": "main", "pricing": _PRICING, "context_length": 200_000}]}
    return JSONResponse({"data": found})


@contextmanager
def serving() -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = Server(listener.getsockname()[1])
        config = uvicorn.Config(
            server,
            interface="asgi3",
            lifespan="off",
            log_level="critical",
            backlog=4096,
            timeout_keep_alive=600,
        )
        runner = uvicorn.Server(config)
        (thread := Thread(target=runner.run, args=([listener],), daemon=True)).start()
        try:
            yield server
        finally:
            runner.should_exit = runner.force_exit = True
            thread.join()

"""A web app that offers the stand-ins as models, in the part of OpenRouter's protocol that a run needs."""

import json
from collections.abc import Iterable
from http import HTTPStatus

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from harness.config import problems
from harness.research.rehearsal.brief_reader import BriefReader
from harness.research.rehearsal.stand_ins import StandIn
from harness.research.rehearsal.turns import Conversation, Turn, TurnTaker

_CHARACTERS_PER_TOKEN = 4
_PARAMETERS = ["max_tokens", "reasoning", "response_format", "structured_outputs", "tools", "tool_choice"]


class _IncomingPart(BaseModel):
    text: str = ""
    """Empty for a part that is not text, such as an image."""


class _IncomingFunction(BaseModel):
    name: str
    arguments: str = ""


class _IncomingTool(BaseModel):
    """A tool that is offered, or an earlier call of one."""

    function: _IncomingFunction


class _IncomingMessage(BaseModel):
    role: str
    tool_calls: list[_IncomingTool] = []
    content: str | list[_IncomingPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""


class _IncomingChat(BaseModel):
    """The fields of a chat completion request that a stand-in reads."""

    model: str
    messages: list[_IncomingMessage]
    max_tokens: int
    tools: list[_IncomingTool] = []

    @property
    def brief(self) -> str:
        """All that the user has said, over however many turns."""
        return "\n\n".join(message.text for message in self.messages if message.role == "user")

    @property
    def prompt_tokens(self) -> int:
        arguments = [call.function.arguments for message in self.messages for call in message.tool_calls]
        texts = [message.text for message in self.messages]
        return sum(map(len, [*texts, *arguments])) // _CHARACTERS_PER_TOKEN

    @property
    def conversation(self) -> Conversation:
        replies = [message for message in self.messages if message.role == "assistant"]
        return Conversation(
            brief=self.brief,
            tools=[tool.function.name for tool in self.tools],
            used_tools=[call.function.name for reply in replies for call in reply.tool_calls],
            results=[message.text for message in self.messages if message.role == "tool"],
            last_text=replies[-1].text if replies else "",
        )


def create_app(stand_ins: Iterable[StandIn], key: str) -> Starlette:
    """Make the app. It lists its models to anyone, and answers a chat request only if that carries `key`."""
    by_model = {stand_in.model: stand_in for stand_in in stand_ins}
    turn_taker = TurnTaker()

    async def list_models(_: Request) -> JSONResponse:
        return JSONResponse({"data": [_catalogue_entry(stand_in) for stand_in in by_model.values()]})

    # A coroutine, so that stand-ins run one at a time in the server's thread, and not in a pool.
    async def complete_chat(request: Request) -> JSONResponse:
        if request.headers.get("authorization") != f"Bearer {key}":
            return _error(HTTPStatus.UNAUTHORIZED, "the key is not this rehearsal's")
        try:
            chat = _IncomingChat.model_validate_json(await request.body())
        except ValidationError as error:
            return _error(HTTPStatus.BAD_REQUEST, "; ".join(problems(error)))
        if chat.model not in by_model:
            return _error(HTTPStatus.NOT_FOUND, f"no stand-in is called {chat.model}")
        stand_in = by_model[chat.model]
        if chat.tools:
            return _completion(stand_in, chat, turn_taker.take(stand_in, chat.conversation))
        return _completion(
            stand_in, chat, Turn(stand_in.answer(BriefReader(chat.brief)).model_dump_json(), [])
        )

    async def report_not_found(request: Request, _: Exception) -> JSONResponse:
        return _error(HTTPStatus.NOT_FOUND, f"a rehearsal does not serve {request.url.path}")

    # The server has no log, so the run's record of the failure is the only place where the cause can show.
    async def report_crash(_: Request, error: Exception) -> JSONResponse:
        response = _error(HTTPStatus.INTERNAL_SERVER_ERROR, f"the stand-in failed: {error!r}")
        response.headers["connection"] = "close"  # uvicorn drops the connection after an exception
        return response

    return Starlette(
        routes=[
            Route("/models", list_models),
            Route("/chat/completions", complete_chat, methods=["POST"]),
        ],
        exception_handlers={HTTPStatus.NOT_FOUND: report_not_found, Exception: report_crash},
    )


def _catalogue_entry(stand_in: StandIn) -> dict[str, object]:
    pricing = {"prompt": str(stand_in.price.prompt), "completion": str(stand_in.price.completion)}
    return {"id": stand_in.model, "pricing": pricing, "supported_parameters": _PARAMETERS}


def _completion(stand_in: StandIn, chat: _IncomingChat, turn: Turn) -> JSONResponse:
    """Answer as a model would: cut off at the output limit, and with a bill."""
    functions = [{"name": call.name, "arguments": json.dumps(call.arguments)} for call in turn.calls]
    length = len(turn.text) + sum(len(function["arguments"]) for function in functions)
    room = chat.max_tokens * _CHARACTERS_PER_TOKEN
    completion_tokens = min(length, room) // _CHARACTERS_PER_TOKEN
    cost = chat.prompt_tokens * stand_in.price.prompt + completion_tokens * stand_in.price.completion
    message: dict[str, object] = {"role": "assistant", "content": turn.text[:room]}
    if functions:
        message["tool_calls"] = [
            {"id": f"call_{len(chat.messages)}_{number}", "type": "function", "function": function}
            for number, function in enumerate(functions)
        ]
    finish_reason = "tool_calls" if functions else "stop"
    choice = {"message": message, "finish_reason": "length" if length > room else finish_reason}
    usage = {"prompt_tokens": chat.prompt_tokens, "completion_tokens": completion_tokens, "cost": float(cost)}
    return JSONResponse({"model": stand_in.model, "choices": [choice], "usage": usage})


def _error(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"error": {"code": status.value, "message": message}}, status_code=status.value)

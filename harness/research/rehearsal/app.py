"""A web app that offers the stand-ins as models, in the part of OpenRouter's protocol that a run needs."""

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

_CHARACTERS_PER_TOKEN = 4


class _IncomingPart(BaseModel):
    text: str = ""
    """Empty for a part that is not text, such as an image."""


class _IncomingMessage(BaseModel):
    role: str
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

    @property
    def brief(self) -> str:
        """All that the user has said, over however many turns."""
        return "\n\n".join(message.text for message in self.messages if message.role == "user")

    @property
    def prompt_tokens(self) -> int:
        return sum(len(message.text) for message in self.messages) // _CHARACTERS_PER_TOKEN


def create_app(stand_ins: Iterable[StandIn], key: str) -> Starlette:
    """Make the app. It lists its models to anyone, and answers a chat request only if that carries `key`."""
    by_model = {stand_in.model: stand_in for stand_in in stand_ins}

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
        return _completion(by_model[chat.model], chat)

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
    return {"id": stand_in.model, "pricing": pricing}


def _completion(stand_in: StandIn, chat: _IncomingChat) -> JSONResponse:
    """Answer as a model would: cut off at the output limit, and with a bill."""
    whole_answer = stand_in.answer(BriefReader(chat.brief)).model_dump_json()
    text = whole_answer[: chat.max_tokens * _CHARACTERS_PER_TOKEN]
    completion_tokens = len(text) // _CHARACTERS_PER_TOKEN
    cost = chat.prompt_tokens * stand_in.price.prompt + completion_tokens * stand_in.price.completion
    choice = {"message": {"content": text}, "finish_reason": "stop" if text == whole_answer else "length"}
    usage = {"prompt_tokens": chat.prompt_tokens, "completion_tokens": completion_tokens, "cost": float(cost)}
    return JSONResponse({"model": stand_in.model, "choices": [choice], "usage": usage})


def _error(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"error": {"code": status.value, "message": message}}, status_code=status.value)

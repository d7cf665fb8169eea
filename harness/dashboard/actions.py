"""What a reader can do from the dashboard. Each action calls the same code as its command."""

from abc import ABC, abstractmethod
from http import HTTPStatus
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from harness.dashboard.access import may_act, security_headers
from harness.errors import ConfigError, HarnessError
from harness.ledger import runs
from harness.ledger.store import Ledger
from harness.runtime import control
from harness.text import counted, printable

_MAX_BODY_BYTES = 64_000


class _Action(BaseModel, ABC):
    """The JSON body of a POST."""

    model_config = ConfigDict(extra="forbid")

    @abstractmethod
    def perform(self, ledger: Ledger) -> list[str]:
        """Act, and return what to tell the reader."""


class _Steer(_Action):
    task: str
    note: str | None = None
    clear: bool = False

    def perform(self, ledger: Ledger) -> list[str]:
        if not any(run.task == self.task for run in ledger.database.call(runs.searches)):
            raise ConfigError("this ledger has no such task")
        notes = control.steer(ledger, self.task, self.note, clear=self.clear)
        return [f"The next briefs have {counted(len(notes), 'note')}."]


class _Answer(_Action):
    request: str
    decision: Literal["approved", "denied"]

    def perform(self, ledger: Ledger) -> list[str]:
        return control.describe_answer(ledger, control.answer(ledger, self.request, self.decision))


class _Stop(_Action):
    run: str
    at_once: bool = False
    """Whether calls in flight may be cancelled. Without it, a second request to stop is refused."""

    def perform(self, ledger: Ledger) -> list[str]:
        return control.stop(ledger, self.run, may_cancel=self.at_once)


ACTIONS: dict[str, type[_Action]] = {"/steer": _Steer, "/answer": _Answer, "/stop": _Stop}


async def act(ledger: Path, kind: type[_Action], request: Request) -> Response:
    """Carry out the action that a POST describes."""
    if not may_act(request):
        refusal = (
            "An action must come from the dashboard's own page, with the token in its Authorization header."
        )
        return _reply(refusal, HTTPStatus.FORBIDDEN)
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            return _reply("That is too long.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    try:
        action = kind.model_validate_json(body)
    except ValidationError:
        return _reply(f"The body must be JSON, with {', '.join(kind.model_fields)}.", HTTPStatus.BAD_REQUEST)
    try:
        return _reply(" ".join(await run_in_threadpool(_perform, ledger, action)), HTTPStatus.OK)
    except (HarnessError, OSError) as error:
        return _reply(f"Not done: {error}.", HTTPStatus.CONFLICT)


def _perform(folder: Path, action: _Action) -> list[str]:
    if not Ledger.is_in(folder):
        raise ConfigError("there are no runs yet")
    with Ledger(folder) as ledger:
        return action.perform(ledger)


def _reply(message: str, status_code: int) -> Response:
    return JSONResponse({"message": printable(message)}, status_code, security_headers(is_public=False))

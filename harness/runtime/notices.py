"""Notices: telling a user who is away about a run, through a webhook or a command."""

import asyncio
import json
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import httpx

from harness.errors import ConfigError
from harness.events.stream import warn
from harness.sandbox.child import run_child
from harness.sandbox.execution import Execution, Limits
from harness.text import one_line

Event = Literal[
    "new_best",
    "waiting",
    "wait_ended",
    "budget_reached",
    "failed_closed",
    "approval_wanted",
    "schedule_halted",
]

URL_VARIABLE = "HARNESS_NOTIFY_URL"
COMMAND_VARIABLE = "HARNESS_NOTIFY_COMMAND"
_SECONDS = 10
_TEXT_CHARACTERS = 1500
_FOR_THE_COMMAND = re.compile(r"PATH|HOME|USER|LOGNAME|LANG|TZ|DISPLAY|DBUS_.*|XDG_.*|HARNESS_NOTIFY_.*")


@dataclass(frozen=True, kw_only=True)
class _Notice:
    """The JSON that a channel gets. Its keys are a public interface."""

    event: Event
    text: str
    task: str
    run_id: str | None
    rehearsal: bool


class Notices:
    """Sends the notices of one task through the channels that the environment names."""

    def __init__(self, environment: Mapping[str, str], task: Path, rehearsal: bool) -> None:
        self._url = environment.get(URL_VARIABLE, "").strip()
        self._command = environment.get(COMMAND_VARIABLE, "").strip()
        self._environment = {k: v for k, v in environment.items() if _FOR_THE_COMMAND.fullmatch(k)}
        self._task = task
        self._rehearsal = rehearsal
        self._sending: set[asyncio.Task[None]] = set()

    def check(self) -> None:
        """Raise `ConfigError` if a channel is set wrongly. Call it at the start, while the user is there."""
        if not re.fullmatch(r"(https?://[^\s/]\S*)?", self._url):
            raise ConfigError(f"{URL_VARIABLE}: needs an address that begins with https:// or http://")
        try:
            words = shlex.split(self._command)
        except ValueError as error:
            raise ConfigError(f"{COMMAND_VARIABLE}: {error}") from error
        if words and not shutil.which(words[0], path=self._environment.get("PATH")):
            raise ConfigError(f"{COMMAND_VARIABLE}: {words[0]}: no such program")

    def send(self, event: Event, run_id: str | None, message: str) -> None:
        """Send a notice in the background. If that fails, it is logged and the work goes on."""
        prefix = "REHEARSAL " if self._rehearsal else ""
        notice = _Notice(
            event=event,
            text=one_line(f"{prefix}harness, {self._task.name}: {message}", _TEXT_CHARACTERS),
            task=str(self._task),
            run_id=run_id,
            rehearsal=self._rehearsal,
        )
        sending = asyncio.create_task(self._deliver(notice))
        self._sending.add(sending)
        sending.add_done_callback(self._sending.discard)

    async def flush(self) -> None:
        """Wait until every notice has been sent or has failed."""
        await asyncio.gather(*self._sending)

    async def _deliver(self, notice: _Notice) -> None:
        deliveries = []
        if self._url:
            deliveries.append(self._post(notice))
        if self._command:
            deliveries.append(self._run_command(notice))
        for fault in await asyncio.gather(*deliveries, return_exceptions=True):
            if fault:
                # An exception's own text may hold the webhook's address, which is a secret.
                detail = fault if isinstance(fault, str) else type(fault).__name__
                warn("a notice was not sent", notice=notice.event, detail=detail)

    async def _post(self, notice: _Notice) -> str | None:
        """Post to the webhook. Returns what went wrong, if anything did."""
        # Slack must show the text as it is, with no markup, mention or link preview.
        escaped = notice.text.replace("&", "&amp;").replace("<", "&lt;")
        as_plain_text = {"text": escaped, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        async with (
            asyncio.timeout(_SECONDS),
            httpx.AsyncClient(timeout=None) as client,
            client.stream("POST", self._url, json=asdict(notice) | as_plain_text) as reply,
        ):
            return None if reply.is_success else f"the webhook answered {reply.status_code}"

    async def _run_command(self, notice: _Notice) -> str | None:
        """Run the user's command. Returns what went wrong, if anything did."""
        environment = self._environment | {"HARNESS_NOTICE": notice.text}
        limits = Limits(_SECONDS, 1024, 1, None)
        line = json.dumps(asdict(notice)).encode() + b"\n"
        finished = await run_child(
            Execution(shlex.split(self._command), Path.cwd(), environment, [], [], limits, stdin=line)
        )
        return finished.fault and f"the command {finished.fault}"

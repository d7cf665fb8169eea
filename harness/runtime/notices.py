"""Telling the user, by webhook or by a command, of what they would not want to wait for."""

import asyncio
import json
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import httpx

from harness.errors import ConfigError
from harness.events.stream import warn
from harness.sandbox.child import Execution, Limits, run_child
from harness.text import one_line

Event = Literal["new_best", "budget_reached", "failed_closed", "approval_wanted", "schedule_halted"]

URL_VARIABLE = "HARNESS_NOTIFY_URL"
COMMAND_VARIABLE = "HARNESS_NOTIFY_COMMAND"
_SECONDS = 10
_FOR_THE_COMMAND = re.compile(r"PATH|HOME|USER|LOGNAME|LANG|TZ|DISPLAY|DBUS_.*|XDG_.*|HARNESS_NOTIFY_.*")


class Notices:
    def __init__(self, environment: Mapping[str, str], task: Path, rehearsal: bool) -> None:
        self._url = environment.get(URL_VARIABLE, "").strip()
        self._command = environment.get(COMMAND_VARIABLE, "").strip()
        self._environment = {k: v for k, v in environment.items() if _FOR_THE_COMMAND.fullmatch(k)}
        self._task = task
        self._rehearsal = rehearsal
        self._sending: set[asyncio.Task[None]] = set()

    def check(self) -> None:
        """For when the user is here. Later on, a channel that breaks must not stop the work."""
        if not re.fullmatch(r"(https?://[^\s/]\S*)?", self._url):
            raise ConfigError(f"{URL_VARIABLE}: needs an address that begins with https:// or http://")
        try:
            words = shlex.split(self._command)
        except ValueError as error:
            raise ConfigError(f"{COMMAND_VARIABLE}: {error}") from error
        if words and not shutil.which(words[0], path=self._environment.get("PATH")):
            raise ConfigError(f"{COMMAND_VARIABLE}: {words[0]}: no such program")

    def send(self, event: Event, run_id: str | None, message: str) -> None:
        """In the background. A failure is logged, and goes no further."""
        text = one_line(f"{'REHEARSAL ' * self._rehearsal}harness, {self._task.name}: {message}", 1500)
        notice = {"event": event, "text": text, "task": str(self._task), "run_id": run_id}
        self._sending.add(
            sending := asyncio.create_task(self._deliver(notice | {"rehearsal": self._rehearsal}))
        )
        sending.add_done_callback(self._sending.discard)

    async def flush(self) -> None:
        await asyncio.gather(*self._sending)

    async def _deliver(self, notice: dict[str, object]) -> None:
        ways = [way for way, is_set in ((self._post, self._url), (self._run, self._command)) if is_set]
        for fault in filter(
            None, await asyncio.gather(*(way(notice) for way in ways), return_exceptions=True)
        ):
            # An error's own text may hold the address, which is a secret.
            detail = fault if isinstance(fault, str) else type(fault).__name__
            warn("a notice was not sent", notice=notice["event"], detail=detail)

    async def _post(self, notice: dict[str, object]) -> str | None:
        for_slack = str(notice["text"]).replace("&", "&amp;").replace("<", "&lt;")
        as_text = {"text": for_slack, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        async with (
            asyncio.timeout(_SECONDS),
            httpx.AsyncClient(timeout=None) as client,
            client.stream("POST", self._url, json=notice | as_text) as reply,
        ):
            return None if reply.is_success else f"the webhook answered {reply.status_code}"

    async def _run(self, notice: dict[str, object]) -> str | None:
        environment = self._environment | {"HARNESS_NOTICE": str(notice["text"])}
        limits = Limits(_SECONDS, 1024, 1, None)
        line = json.dumps(notice).encode() + b"\n"
        done = await run_child(
            Execution(shlex.split(self._command), Path.cwd(), environment, [], [], limits, stdin=line)
        )
        return done.fault and f"the command {done.fault}"

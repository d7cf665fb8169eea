"""The two adapters that make an agent CLI a link.

`MeteredCli` sends the CLI's requests through the gateway, so they count against the cap. `UnmeteredCli` runs
the CLI on the user's subscription, within a daily allowance of calls and minutes.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.adapters.clis.base import Cli
from harness.adapters.clis.failures import classify_failure, limit_reset_time
from harness.adapters.clis.login import borrow_login
from harness.adapters.clis.runner import CliResult, CliRunner
from harness.adapters.clis.transcript import Transcript
from harness.adapters.http.formats.base import RequestLimits
from harness.adapters.http.metered import MeteredAdapter
from harness.adapters.links import CliProvider, Link
from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.model_names import same_model
from harness.adapters.protocol import ProbeResult
from harness.errors import (
    AccountError,
    BadRequestError,
    ContentRefusedError,
    PlanLimitError,
    TransientError,
    UnavailableError,
)
from harness.ledger import unmetered
from harness.runtime.account import AttemptAccount
from harness.workspace.host import SandboxHost

if TYPE_CHECKING:
    from harness.adapters.gateway.app import Gateway, ProxiedRequest

# A quote must allow for what a CLI adds to a prompt: its own instructions, and its tools.
_PREAMBLE_BYTES = 50_000
# How long to wait, after the answer, for side requests such as the one that gives a session its title.
_SIDE_REQUEST_SECONDS = 30


class _CliAdapter(ABC):
    """What the metered and the unmetered adapter share."""

    def __init__(self, cli: Cli, provider: CliProvider, host: SandboxHost) -> None:
        self._cli = cli
        self._provider = provider
        self._runner = CliRunner(cli, provider, host)
        self._slots = asyncio.Semaphore(provider.max_concurrent)
        self._version: str | None = None
        self._version_lock = asyncio.Lock()

    @abstractmethod
    async def _probe_account(self, link: Link) -> ProbeResult:
        """Check the API key or the login that pays for the link."""

    @abstractmethod
    async def _attempt(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        """Run the CLI once."""

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        self._runner.find_program()
        if image:
            raise UnavailableError("it makes no images")
        result = await self._probe_account(link)
        async with self._version_lock:
            if self._version is None:
                self._version = await self._runner.version()
        return replace(result, version=self._version, effort_ignored=self._ignores_effort(link))

    async def takes_tools(self, link: Link) -> bool:
        return False  # it has its own

    async def complete(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        self._runner.find_program()
        if request.attachments or request.wants_image:
            raise UnavailableError("it takes and gives only text")
        async with self._slots:
            account.run.stop.check()
            # The call's many requests keep no reply of their own, and an interrupt lets them finish.
            requests_account = replace(account, step=None, under_way=True)
            reply = await self._start_or_continue(link, request.without_bundle(), requests_account)
        await account.keep_reply(reply.to_json())
        return reply

    async def aclose(self) -> None:  # noqa: B027 - no process outlives its call
        pass

    async def _start_or_continue(
        self, link: Link, request: ModelRequest, account: AttemptAccount
    ) -> ModelReply:
        """Make one attempt. If a saved session is refused, drop it, so that a retry starts afresh."""
        continues_session = bool(request.agent.session_on(link))
        try:
            reply = await self._attempt(link, request, account)
        except (UnavailableError, BadRequestError) as error:
            if not continues_session or isinstance(error, AccountError):
                raise
            if request.agent.cli_session:
                request.agent.cli_session.id = None
            raise TransientError(f"it could not continue its conversation: {error}") from error
        return replace(reply, continued=continues_session)

    def _ignores_effort(self, link: Link) -> bool:
        return link.effort != self._cli.effort_for(link)


class MeteredCli(_CliAdapter):
    """A CLI whose requests go through the gateway to `upstream`, each reserved under the cap."""

    def __init__(self, cli: Cli, provider: CliProvider, host: SandboxHost, upstream: MeteredAdapter) -> None:
        super().__init__(cli, provider, host)
        self._upstream = upstream

    async def _probe_account(self, link: Link) -> ProbeResult:
        return await self._upstream.probe(replace(link, effort=None))

    async def quote(self, link: Link, request: ModelRequest) -> int:
        self._runner.find_program()
        padded_system = request.system + " " * _PREAMBLE_BYTES
        first_request = replace(request.without_bundle(), system=padded_system, mode="read")
        return await self._upstream.quote(replace(link, effort=None), first_request)

    async def _attempt(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        if request.mode == "web" and not self._cli.searches_through_gateway:
            raise UnavailableError("its web search cannot be metered")
        await self.quote(link, request)  # a missing key or price is found before the CLI starts
        from harness.adapters.gateway.app import Gateway  # late, as a web server is slow to import
        from harness.adapters.gateway.server import serving

        upstreams = {self._upstream.provider.name: self._upstream}
        limits = RequestLimits(request.max_output_tokens, may_search=request.mode == "web")
        gateway = Gateway(upstreams, account, limits, request.timeout_seconds)
        async with serving(gateway) as server:
            transcript = Transcript(self._cli, stall_seconds=request.stall_seconds, server=server)
            result = await self._runner.run(link, request, transcript)
            await gateway.finish(grace=0 if result.failure else _SIDE_REQUEST_SECONDS)
        return _verified_reply(link, result, gateway)


def _verified_reply(link: Link, result: CliResult, gateway: "Gateway") -> ModelReply:
    """Return a metered call's reply, or raise its error.

    The verdict rests on the requests that the gateway saw, since a CLI's own report has gaps.
    """
    # The agent's own turns offer tools, and its side requests do not.
    turns = [request for request in gateway.proxied_requests if request.has_tools] or gateway.proxied_requests
    if gateway.stop and (result.failure or not turns or not turns[-1].answered):
        raise gateway.stop
    if not turns:
        if result.failure:
            raise classify_failure(result.output, result.failure)
        raise UnavailableError(
            "it answered with no request through the gateway, so no listed model wrote that"
        )
    last_turn = turns[-1]
    if isinstance(last_turn.fault, ContentRefusedError):  # a reply, so that it is kept for a resume
        return ModelReply("", refusal=str(last_turn.fault))
    if last_turn.fault:
        raise last_turn.fault
    _require_linked_model(link, turns)
    if last_turn.truncated:
        return ModelReply(result.output.text, truncated=True)
    if result.failure:
        raise classify_failure(result.output, result.failure)
    effort_sent = last_turn.asked.effort if last_turn.asked else None
    effort_ignored = link.effort is not None and effort_sent != link.effort
    return result.as_reply(model=last_turn.answered_by, effort_ignored=effort_ignored)


def _require_linked_model(link: Link, turns: Sequence["ProxiedRequest"]) -> None:
    """Raise if any turn asked for, or was answered by, a model other than the link's."""
    for turn in turns:
        if not (turn.asked and turn.answered):
            continue
        if turn.asked.ceiling.searches and turn is not turns[-1]:
            continue  # a search is run as a request of its own, on a small model
        if not same_model(turn.asked.model, link.model):
            raise UnavailableError(f"it went over to {turn.asked.model}, which is not in the chain")
        if turn.answered_by and isinstance(turn.fault, UnavailableError):  # another model answered
            raise turn.fault


class UnmeteredCli(_CliAdapter):
    """A CLI that runs on the user's subscription. Its calls are counted and timed, outside the cap."""

    async def _probe_account(self, link: Link) -> ProbeResult:
        borrow_login(self._cli)
        return ProbeResult()

    async def quote(self, link: Link, request: ModelRequest) -> int:
        return 0

    async def _attempt(self, link: Link, request: ModelRequest, account: AttemptAccount) -> ModelReply:
        login = borrow_login(self._cli)
        transcript = Transcript(self._cli, stall_seconds=request.stall_seconds, login=login)
        ticket = await self._record_start(link, request, account)
        resets_at = None
        try:
            result = await self._runner.run(
                link, replace(request, timeout_seconds=ticket.seconds), transcript
            )
            if result.failure:
                resets_at = limit_reset_time(result.output, result.failure)
        finally:
            output = self._cli.read_output(transcript.events)
            printed = b"\n".join(transcript.lines)
            database = account.run.database
            await database.transact(unmetered.end, ticket, printed, output.model, output.usage, resets_at)
        if result.failure:
            raise classify_failure(output, result.failure)
        if self._cli.pins_model and output.model and not same_model(output.model, link.model):
            raise UnavailableError(f"answered as {output.model}, which is not in the chain")
        return result.as_reply(model=output.model, effort_ignored=self._ignores_effort(link))

    async def _record_start(
        self, link: Link, request: ModelRequest, account: AttemptAccount
    ) -> unmetered.Ticket:
        """Count the call against the allowance. Raises `UnavailableError` if none may start now."""
        run = account.run
        allowance = allowance_of(self._provider)
        body = f"{request.system}\n\n{request.prompt_for(link)}".encode()
        ticket = await run.database.transact(
            unmetered.begin, run.id, account.label, allowance, request.timeout_seconds, body
        )
        if isinstance(ticket, str):
            if seconds := run.database.read(unmetered.seconds_until_reset, link.provider, link.model):
                raise PlanLimitError(ticket, seconds)
            raise UnavailableError(ticket)
        return ticket


def allowance_of(provider: CliProvider) -> unmetered.Allowance:
    """The calls and the time that an unmetered CLI may use in any 24 hours."""
    return unmetered.Allowance(calls=provider.max_calls, seconds=provider.max_minutes * 60)

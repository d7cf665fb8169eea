"""A CLI as a link: behind the gateway and under the cap, or on its own login and under an allowance."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.adapters.clis.base import Cli
from harness.adapters.clis.faults import fault_of, rest_until
from harness.adapters.clis.login import borrow_login
from harness.adapters.clis.runner import CliResult, Runner
from harness.adapters.clis.transcript import Transcript
from harness.adapters.http.formats.base import RequestLimits
from harness.adapters.http.metered import MeteredAdapter
from harness.adapters.links import CliProvider, Link
from harness.adapters.messages import ModelReply, ModelRequest
from harness.adapters.model_names import same_model
from harness.adapters.protocol import ProbeResult
from harness.errors import AccountError, BadRequestError, TransientError, UnavailableError
from harness.events.stream import heartbeat
from harness.ledger import unmetered
from harness.runtime.account import AttemptAccount
from harness.workspace.host import SandboxHost

if TYPE_CHECKING:
    from harness.adapters.gateway.app import Gateway

# What a CLI adds to a prompt: its own instructions, and its tools.
_PREAMBLE = " " * 50_000
_SIDE_CALL_SECONDS = 30


class _CliAdapter(ABC):
    def __init__(self, cli: Cli, provider: CliProvider, host: SandboxHost) -> None:
        self._cli = cli
        self._provider = provider
        self._runner = Runner(cli, provider, host)
        self._slots = asyncio.Semaphore(provider.max_concurrent)
        self._version: str | None = None
        self._asking_version = asyncio.Lock()

    @abstractmethod
    async def _probe_account(self, link: Link) -> ProbeResult: ...

    @abstractmethod
    async def _attempt(self, link: Link, query: ModelRequest, account: AttemptAccount) -> ModelReply: ...

    async def probe(self, link: Link, image: bool = False) -> ProbeResult:
        self._runner.find_program()
        if image:
            raise UnavailableError("it makes no images")
        facts = await self._probe_account(link)
        async with self._asking_version:
            self._version = self._version or await self._runner.version()
        return replace(facts, version=self._version, effort_ignored=self._lacks_effort(link))

    async def complete(self, link: Link, query: ModelRequest, account: AttemptAccount) -> ModelReply:
        self._runner.find_program()
        if query.attachments or query.wants_image:
            raise UnavailableError("it takes and gives only text")
        query = query.without_bundle()
        async with self._slots:
            account.run.stop.check()
            continued = bool(query.agent.session_on(link))
            try:
                reply = await self._attempt(link, query, replace(account, step=None, under_way=True))
            except (UnavailableError, BadRequestError) as error:
                if not continued or isinstance(error, AccountError):
                    raise
                if query.agent.conversation:
                    query.agent.conversation.session = None
                raise TransientError(f"it could not continue its conversation: {error}") from error
        reply = replace(reply, continued=continued)
        await account.keep_reply(reply.to_json())
        return reply

    async def aclose(self) -> None:  # noqa: B027 - no process outlives its call
        pass

    def _lacks_effort(self, link: Link) -> bool:
        return link.effort != self._cli.effort_for(link)


class MeteredCli(_CliAdapter):
    def __init__(self, cli: Cli, provider: CliProvider, host: SandboxHost, upstream: MeteredAdapter) -> None:
        super().__init__(cli, provider, host)
        self._upstream = upstream

    async def _probe_account(self, link: Link) -> ProbeResult:
        return await self._upstream.probe(replace(link, effort=None))

    async def quote(self, link: Link, query: ModelRequest) -> int:
        self._runner.find_program()
        first = replace(query.without_bundle(), system=query.system + _PREAMBLE, mode="read")
        return await self._upstream.quote(replace(link, effort=None), first)

    async def _attempt(self, link: Link, query: ModelRequest, account: AttemptAccount) -> ModelReply:
        if query.mode == "web" and not self._cli.searches_through_gateway:
            raise UnavailableError("its web search cannot be metered")
        await self.quote(link, query)  # a missing key or price is found before the CLI starts
        from harness.adapters.gateway.app import Gateway  # late, as a web server is slow to import
        from harness.adapters.gateway.server import serving

        terms = RequestLimits(query.max_output_tokens, may_search=query.mode == "web")
        gateway = Gateway(
            {self._upstream.provider.name: self._upstream}, account, terms, query.timeout_seconds
        )
        async with serving(gateway) as served:
            ran = await self._runner.run(
                link,
                query,
                Transcript(self._cli, query.agent.stall_seconds, served, None, heartbeat),
            )
            await gateway.finish(grace=0 if ran.failure else _SIDE_CALL_SECONDS)
        return _judge(link, ran, gateway)


def _judge(link: Link, ran: CliResult, gateway: "Gateway") -> ModelReply:
    """By what the gateway saw, since a CLI's own account has gaps."""
    turns = [passage for passage in gateway.passages if passage.has_tools] or gateway.passages
    if gateway.stop and (ran.failure or not turns or not turns[-1].answered):
        raise gateway.stop
    if not turns:
        if ran.failure:
            raise fault_of(ran.said, ran.failure)
        raise UnavailableError(
            "it answered with no request through the gateway, so no listed model wrote that"
        )
    last = turns[-1]
    if last.fault:
        raise last.fault
    for turn in turns:
        # A search is run as a request of its own, on a small model.
        if turn.asked and turn.answered and (turn is last or not turn.asked.demand.searches):
            if not same_model(turn.asked.model, link.model):
                raise UnavailableError(f"it went over to {turn.asked.model}, which is not in the chain")
            if turn.answered_by and isinstance(turn.fault, UnavailableError):  # another model answered
                raise turn.fault
    if last.truncated:
        return ModelReply(ran.said.text, truncated=True)
    if ran.failure:
        raise fault_of(ran.said, ran.failure)
    ignored = link.effort is not None and (last.asked is None or last.asked.effort != link.effort)
    return ran.as_reply(last.answered_by, ignored)


class UnmeteredCli(_CliAdapter):
    async def _probe_account(self, link: Link) -> ProbeResult:
        borrow_login(self._cli)
        return ProbeResult()

    async def quote(self, link: Link, query: ModelRequest) -> int:
        return 0

    async def _attempt(self, link: Link, query: ModelRequest, account: AttemptAccount) -> ModelReply:
        run = account.run
        loan = borrow_login(self._cli)
        transcript = Transcript(self._cli, query.agent.stall_seconds, None, loan, heartbeat)
        request = f"{query.system}\n\n{query.prompt_for(link)}".encode()
        terms = (allowance_of(self._provider), query.timeout_seconds, request)
        ticket = await run.database.transact(unmetered.begin, run.id, account.label, *terms)
        if isinstance(ticket, str):
            raise UnavailableError(ticket)
        rest = None
        try:
            ran = await self._runner.run(link, replace(query, timeout_seconds=ticket.seconds), transcript)
            rest = rest_until(ran.said, ran.failure) if ran.failure else None
        finally:
            said = self._cli.read(transcript.events)
            output = b"\n".join(transcript.lines)
            await run.database.transact(unmetered.end, ticket, output, said.model, said.usage, rest)
        if ran.failure:
            raise fault_of(said, ran.failure)
        if self._cli.pins_model and said.model and not same_model(said.model, link.model):
            raise UnavailableError(f"answered as {said.model}, which is not in the chain")
        return ran.as_reply(said.model, self._lacks_effort(link))


def allowance_of(provider: CliProvider) -> unmetered.Allowance:
    return unmetered.Allowance(provider.max_calls, provider.max_minutes * 60)

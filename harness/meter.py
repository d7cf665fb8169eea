"""`harness meter`: running somebody else's program with the gateway in place of its model providers."""

import asyncio
import os
import shutil
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.adapters.clis.base import Cli, CliCommand, GatewayAddress
from harness.adapters.gateway.app import Gateway
from harness.adapters.gateway.server import GatewayServer, serving
from harness.adapters.http.formats.base import RequestLimits
from harness.adapters.links import Provider
from harness.adapters.registry import BUILT_IN, CLIS
from harness.errors import ConfigError, Failure, InterruptError
from harness.files import File, write_files
from harness.ledger import runs
from harness.ledger.accounts import CallLabel
from harness.ledger.runs import NewRun
from harness.routing.connect import open_apis
from harness.routing.providers import variables_of
from harness.routing.reconciler import Reconciler, reconciling
from harness.routing.table import RouteTable
from harness.runtime.account import AttemptAccount
from harness.runtime.context import RunContext
from harness.runtime.workflow import Outcome, run_workflow
from harness.sandbox.attached import AttachedProcess
from harness.sandbox.scratch import scratch_folder

_REQUEST_TIMEOUT_SECONDS = 3600
# How long to wait, once the program has exited, for the replies to its last requests.
_LAST_REPLIES_SECONDS = 30
_OTHER_KEY_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "KIMI_API_KEY")
_LABEL = CallLabel(step="meter", role="meter", provider="", model="", attempt=1)


@dataclass(frozen=True)
class _KnownCli:
    """An agent CLI that harness knows how to redirect, and the provider that it is metered on."""

    cli: Cli
    upstream: str


class MeteredProgram:
    """Runs one command line, attached to the terminal, with its model requests under a cap."""

    def __init__(self, command: Sequence[str], table: RouteTable, max_output_tokens: int) -> None:
        self.exit_code = 0
        """The program's own exit code, once it has ended."""
        self._program = command[0]
        self._arguments = command[1:]
        # Only the name goes in the ledger, since the arguments may hold a key.
        self._name = os.path.basename(self._program)
        self._table = table
        self._max_output_tokens = max_output_tokens
        self._child: AttachedProcess | None = None
        self._was_sent_sigterm = False
        self._last_replies: asyncio.Task[None] | None = None
        self._reconciler: Reconciler | None = None

    async def run(self, budget: int, ledger_folder: Path) -> Outcome[str]:
        """Run the program to its end, as one run in the ledger."""
        if not shutil.which(self._program):
            raise ConfigError(f"{self._program}: no such program")
        self._require_keys()
        return await run_workflow(
            ledger_folder,
            NewRun(kind="meter", task=self._name, budget=budget),
            self._workflow,
            end_reason=str,
            on_signal=self._handle_signal,
        )

    def _known_cli(self) -> _KnownCli | None:
        provider = self._table.clis.get(self._name)
        if provider is None:
            return None
        cli = CLIS[provider.api]
        upstream = provider.upstream or cli.upstream
        if not upstream:
            raise ConfigError(f"{self._name} talks only to its maker's own service, so it cannot be metered")
        return _KnownCli(cli, upstream)

    def _require_keys(self) -> None:
        providers = self._table.providers
        known = self._known_cli()
        if known and providers[known.upstream].lacks_key:
            variable = providers[known.upstream].key_variable
            raise ConfigError(
                f"to meter {self._name}, set {variable} in your shell or in .env; "
                "a subscription cannot be metered"
            )
        if all(provider.lacks_key for provider in providers.values()):
            variables = ", ".join(provider.key_variable for provider in providers.values())
            raise ConfigError(f"no provider has a key: set one of {variables}, in your shell or in .env")

    async def _workflow(self, run: RunContext) -> str:
        limits = RequestLimits(self._max_output_tokens, may_search=True)
        async with (
            open_apis(self._table) as upstreams,
            reconciling(run, self._table, upstreams) as self._reconciler,
            scratch_folder() as scratch,
        ):
            gateway = Gateway(upstreams, AttemptAccount(run, _LABEL), limits, _REQUEST_TIMEOUT_SECONDS)
            async with serving(gateway) as server:
                await self._run_child(run, server, scratch)
                # A task of its own, so that a signal can cut the wait short.
                self._last_replies = asyncio.create_task(gateway.finish(_LAST_REPLIES_SECONDS))
                await asyncio.wait([self._last_replies])
        await _record_failures(run, gateway)
        return f"it exited with code {self.exit_code}"

    async def _run_child(self, run: RunContext, server: GatewayServer, scratch: Path) -> None:
        command = CliCommand(arguments=self._arguments)
        if known := self._known_cli():
            address = GatewayAddress(url=server.url_of(known.upstream), token=server.gateway.token)
            command = known.cli.redirect(address, self._arguments, scratch)
        write_files(scratch, {name: File(text.encode()) for name, text in command.files.items()})
        run.stop.check()
        environment = {**_child_environment(self._table, server), **command.environment}
        self._child = await AttachedProcess.start([self._program, *command.arguments], environment)
        self.exit_code = await self._child.wait()

    def _handle_signal(self, run: RunContext, number: int) -> None:
        """Pass a signal on to the program while it runs. A signal that follows a SIGTERM kills it."""
        if self._reconciler:
            self._reconciler.interrupt()
        if self._child is None:
            run.stop.set(InterruptError("interrupted"))
        elif self._last_replies:
            self._last_replies.cancel()
        elif number == signal.SIGINT and _in_foreground():
            return  # the terminal has sent it to the program too
        else:
            self._child.send_signal(signal.SIGKILL if self._was_sent_sigterm else number)
            self._was_sent_sigterm = number == signal.SIGTERM


async def _record_failures(run: RunContext, gateway: Gateway) -> None:
    for request in gateway.proxied_requests:
        if request.fault:
            model = request.asked.model if request.asked else "unknown"
            failure = Failure(link=model, attempt=1, kind=request.fault.kind, detail=str(request.fault))
            await run.database.transact(runs.record_failure, run.id, _LABEL.step, _LABEL.role, failure)


def _child_environment(table: RouteTable, server: GatewayServer) -> dict[str, str]:
    """Our own environment, with every real key removed and every base URL pointing at the gateway."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in _OTHER_KEY_VARIABLES and not table.key_in(os.fsencode(value))
    }
    for name, provider in table.providers.items():
        upstream = _upstream_for(provider, table)
        for variable in variables_of(name, "BASE_URL"):
            environment[variable] = server.url_of(upstream.name)
        for variable in {provider.key_variable, *variables_of(name, "API_KEY")}:
            environment.pop(variable, None)
            if not upstream.lacks_key:
                environment[variable] = server.gateway.token
    unproxied_hosts = "127.0.0.1"
    if users_hosts := environment.get("no_proxy") or environment.get("NO_PROXY"):
        unproxied_hosts += f",{users_hosts}"
    return environment | {"NO_PROXY": unproxied_hosts, "no_proxy": unproxied_hosts}


def _upstream_for(provider: Provider, table: RouteTable) -> Provider:
    """The provider that serves a program's requests for `provider`.

    OpenRouter stands in for an OpenAI that has no key: it speaks the same API, and few programs know its own
    variables. It never stands in for a server of the user's own, whose requests must not leave for another.
    """
    is_openai_itself = provider.name == "openai" and provider.base_url == BUILT_IN["openai"]["base_url"]
    if is_openai_itself and provider.lacks_key:
        return table.providers["openrouter"]
    return provider


def _in_foreground() -> bool:
    """Whether we are the terminal's foreground job, to all of which it sends Ctrl-C."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False

"""Running somebody else's program with the gateway in place of its providers."""

import asyncio
import os
import shutil
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.adapters.clis.base import Cli, GatewayAddress, Launch
from harness.adapters.gateway.app import Gateway
from harness.adapters.gateway.server import Served, serving
from harness.adapters.http.formats.base import RequestLimits
from harness.adapters.registry import BUILT_IN, CLIS
from harness.errors import ConfigError, Failure, InterruptError
from harness.files import File, write_files
from harness.ledger import runs
from harness.ledger.accounts import CallLabel
from harness.ledger.runs import NewRun
from harness.routing.connect import open_apis
from harness.routing.providers import variables_of
from harness.routing.table import RouteTable
from harness.runtime.account import AttemptAccount
from harness.runtime.context import RunContext
from harness.runtime.workflow import Outcome, run_workflow
from harness.sandbox.attached import Attached
from harness.sandbox.scratch import scratch_folder

_REQUEST_SECONDS = 3600
_LAST_REPLIES_SECONDS = 30
_OTHER_KEYS = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "KIMI_API_KEY")


@dataclass
class Meter:
    command: Sequence[str]
    table: RouteTable
    max_output_tokens: int
    exit_code: int = 0
    _child: Attached | None = None
    _told_to_end: bool = False
    _waiting: asyncio.Task[None] | None = None

    async def run(self, budget: int, ledger_folder: Path) -> Outcome[str]:
        if not shutil.which(self.command[0]):
            raise ConfigError(f"{self.command[0]}: no such program")
        self._check_keys()
        return await run_workflow(
            ledger_folder,
            NewRun("meter", self._name, budget),
            self._work,
            end_reason=str,
            on_signal=self._pass_on,
        )

    @property
    def _name(self) -> str:
        """The arguments stay out of the ledger, since they may hold a key."""
        return os.path.basename(self.command[0])

    @property
    def _known_cli(self) -> tuple[Cli, str] | None:
        """With its upstream."""
        if not (provider := self.table.clis.get(self._name)):
            return None
        cli = CLIS[provider.api]
        if not (upstream := provider.upstream or cli.upstream):
            raise ConfigError(f"{self._name} talks only to its maker's own service, so it cannot be metered")
        return cli, upstream

    def _check_keys(self) -> None:
        providers = self.table.providers
        if (known := self._known_cli) and (upstream := providers[known[1]]).lacks_key:
            raise ConfigError(
                f"to meter {self._name}, set {upstream.key_variable}; a subscription cannot be metered"
            )
        if all(provider.lacks_key for provider in providers.values()):
            raise ConfigError(
                f"no provider has a key: set one of {', '.join(p.key_variable for p in providers.values())}"
            )

    async def _work(self, run: RunContext) -> str:
        account = AttemptAccount(run, CallLabel("meter", "meter", provider="", model="", attempt=1))
        async with open_apis(self.table) as apis, scratch_folder() as scratch:
            gateway = Gateway(
                apis, account, RequestLimits(self.max_output_tokens, may_search=True), _REQUEST_SECONDS
            )
            async with serving(gateway) as served:
                launch = Launch(self.command[1:])
                if known := self._known_cli:
                    endpoint = GatewayAddress(served.url_of(known[1]), gateway.token)
                    launch = known[0].redirect(endpoint, launch.arguments, scratch)
                write_files(scratch, {name: File(text.encode()) for name, text in launch.files.items()})
                run.stop.check()
                environment = {**self._environment(served), **launch.environment}
                self._child = await Attached.start([self.command[0], *launch.arguments], environment)
                self.exit_code = await self._child.wait()
                self._waiting = asyncio.create_task(gateway.finish(_LAST_REPLIES_SECONDS))
                await asyncio.wait([self._waiting])
        for passage in gateway.passages:
            if fault := passage.fault:
                failure = Failure(
                    passage.asked.model if passage.asked else "unknown", 1, fault.kind, str(fault)
                )
                await run.database.transact(runs.record_failure, run.id, "meter", "meter", failure)
        return f"it exited with code {self.exit_code}"

    def _pass_on(self, run: RunContext, number: int) -> None:
        if self._child is None:
            run.stop.set(InterruptError("interrupted"))
        elif self._waiting:
            self._waiting.cancel()
        elif number != signal.SIGINT or not _in_the_foreground():  # a terminal sends that to the child too
            self._child.send_signal(signal.SIGKILL if self._told_to_end else number)
            self._told_to_end = number == signal.SIGTERM

    def _environment(self, served: Served) -> dict[str, str]:
        providers = self.table.providers
        kept = {
            k: v
            for k, v in os.environ.items()
            if k not in _OTHER_KEYS and not self.table.key_in(os.fsencode(v))
        }
        for name, provider in providers.items():
            # OpenRouter speaks OpenAI's API, and few programs know its own variables.
            # But what was meant for a server of the user's own must not leave for another.
            is_unused = (
                name == "openai" and provider.lacks_key and provider.base_url == BUILT_IN[name]["base_url"]
            )
            upstream = providers["openrouter"] if is_unused else provider
            kept |= dict.fromkeys(variables_of(name, "BASE_URL"), served.url_of(upstream.name))
            for variable in {provider.key_variable, *variables_of(name, "API_KEY")}:
                kept.pop(variable, None)
                kept |= {} if upstream.lacks_key else {variable: served.gateway.token}
        direct = ",".join(filter(None, ["127.0.0.1", kept.get("no_proxy") or kept.get("NO_PROXY")]))
        return kept | {"NO_PROXY": direct, "no_proxy": direct}


def _in_the_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False

"""The checks. Each says what it found and, if that falls short, the fix."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness.adapters.clis.adapter import allowance_of
from harness.adapters.links import Link
from harness.adapters.protocol import ProbeResult
from harness.adapters.registry import CLIS
from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import CORE_ROLES
from harness.errors import AccountError, ConfigError, LinkError, NotSetUpError, TransientError
from harness.ledger import latency, unmetered
from harness.ledger.store import Ledger
from harness.paths import SHIPPED, folders_named
from harness.routing.connect import open_adapters, probe
from harness.routing.policies import independent, load_contracts
from harness.routing.table import RouteTable
from harness.spend.prices import FREE, PER_MILLION
from harness.workspace.host import SandboxHost

Status = Literal["ok", "absent", "warning", "problem"]


@dataclass(frozen=True)
class Check:
    section: Literal["machine", "provider", "link", "route", "task"]
    name: str
    status: Status
    detail: str
    fix: str | None = None


async def examine(table: RouteTable, ledger_folder: Path, task_folder: Path | None = None) -> list[Check]:
    folders = [*([task_folder / "agents"] if task_folder else []), *folders_named("agents", task_folder)]
    contracts = load_contracts(table, folders)
    host = SandboxHost([ledger_folder])
    checks = [_git(), await _sandbox(host)]
    routes = table.routes.items()
    images = {
        link: contracts[name].policy.output == "image"
        for name, r in routes
        for link in (*r.chain, *r.alternative)
    }
    async with open_adapters(table, host) as adapters:
        found = await asyncio.gather(*(probe(adapters[link.provider], link, images[link]) for link in images))
    probed = dict(zip(images, found, strict=True))
    with ExitStack() as stack:
        ledger, state = _open_ledger(ledger_folder, stack)
        _apply_allowances(table, probed, ledger)
        checks += [state, *_keys(table), *_programs(table, probed)]
        checks += dict.fromkeys(
            _link(table, link, result)
            for link, result in probed.items()
            if not isinstance(result, NotSetUpError)
        )
        return checks + [_route(table, contract, probed, ledger) for contract in contracts.values()]


def _git() -> Check:
    if shutil.which("git"):
        return Check("machine", "git", "ok", "found")
    return Check("machine", "git", "problem", "not found", "install git")


async def _sandbox(host: SandboxHost) -> Check:
    try:
        return Check("machine", "sandbox", "ok", (await host.working_sandbox()).name)
    except LinkError as error:
        found, _, fix = str(error).rpartition("\n")
        return Check("machine", "sandbox", "problem", found or fix, fix if found else "unset HARNESS_SANDBOX")


def _open_ledger(folder: Path, stack: ExitStack) -> tuple[Ledger | None, Check]:
    fix = "name another with --ledger or HARNESS_LEDGER"
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return None, Check("machine", "ledger", "problem", f"{nearest} cannot be written as a folder", fix)
    try:
        ledger = stack.enter_context(Ledger(folder)) if Ledger.is_in(folder) else None
    except ConfigError as error:
        return None, Check("machine", "ledger", "problem", str(error), fix)
    return ledger, Check("machine", "ledger", "ok", str(folder))


def _apply_allowances(
    table: RouteTable, probed: dict[Link, ProbeResult | LinkError], ledger: Ledger | None
) -> None:
    for link, result in probed.items():
        if ledger and isinstance(result, ProbeResult) and not table.billed_by(link):
            allowance = allowance_of(table.clis[link.provider])
            if obstacle := ledger.database.call(unmetered.obstacle, link.provider, link.model, allowance):
                probed[link] = AccountError(obstacle)


def _keys(table: RouteTable) -> list[Check]:
    return [
        Check("provider", name, "absent", "no key", f"set {api.key_variable}")
        if api.lacks_key
        else Check(
            "provider", name, "ok", f"{api.key_variable if api.key else 'no key needed'}, at {api.base_url}"
        )
        for name, api in table.providers.items()
    ]


def _programs(table: RouteTable, probed: Mapping[Link, ProbeResult | LinkError]) -> list[Check]:
    checks = []
    for name, provider in table.clis.items():
        results = [result for link, result in probed.items() if link.provider == name]
        version = next((f"{r.version}, " for r in results if isinstance(r, ProbeResult)), "")
        how = f"metered on {provider.upstream}" if provider.upstream else "unmetered, on its own login"
        if not (path := shutil.which(provider.command)):
            checks.append(Check("provider", name, "absent", "not installed", CLIS[provider.api].install))
        elif missing := next((r for r in results if isinstance(r, NotSetUpError)), None):
            key = provider.upstream and table.providers[provider.upstream].key_variable
            fix = (
                f"set {key}, or opt in to a subscription as routes/cli.toml does"
                if key
                else CLIS[provider.api].login.advice
            )
            checks.append(
                Check("provider", name, "absent", f"{path}, but {str(missing).partition(':')[0]}", fix)
            )
        else:
            checks.append(Check("provider", name, "ok", f"{version}{path}, {how}"))
    return checks


def _link(table: RouteTable, link: Link, result: ProbeResult | LinkError) -> Check:
    if isinstance(result, LinkError):
        return Check("link", str(link), "problem", str(result), _fix_for(table, link, result))
    if not (rates := result.rates):
        facts = ["unmetered"]
    elif rates.input or rates.output:
        read, written = (f"${(rate * PER_MILLION).normalize():f}" for rate in (rates.input, rates.output))
        facts = [f"{read} in and {written} out per million tokens"]
    else:
        facts = ["free" if rates == FREE else f"${rates.request.normalize():f} a request"]
    facts += [f"context {result.context_tokens:,}"] if result.context_tokens else []
    if result.effort_ignored:
        return Check(
            "link", str(link), "warning", f"effort = {link.effort} has no effect", "remove it from the link"
        )
    return Check("link", str(link), "ok", ", ".join(facts))


def _fix_for(table: RouteTable, link: Link, fault: LinkError) -> str:
    api = table.billed_by(link)
    if isinstance(fault, AccountError):
        return (
            f"check {api.key_variable} and its credit"
            if api
            else "wait, or raise a limit that the table sets"
        )
    if isinstance(fault, TransientError) and api:
        return f"check that {api.base_url} is right and can be reached"
    fix = f"correct or remove the link in {'a copy of ' * table.source.is_relative_to(SHIPPED)}{table.source}"
    return (
        f"give the server that model (for Ollama: ollama pull {link.model}), or {fix}"
        if api and api.free
        else fix
    )


def _route(
    table: RouteTable,
    contract: Contract[Any],
    probed: Mapping[Link, ProbeResult | LinkError],
    ledger: Ledger | None,
) -> Check:
    def working(role: str | None) -> list[Link]:
        chain = table.routes[role].chain if role in table.routes and role else ()
        return [link for link in chain if isinstance(probed[link], ProbeResult)]

    role = contract.role
    route = table.routes[contract.role]
    author = working(contract.policy.independent_of)[:1]
    if not (usable := [link for link in working(role) if all(independent(link, other) for other in author)]):
        first = route.chain[0]
        fix = (
            f"set up a link, such as {first}: {probed[first]}"
            if first not in working(role)
            else "add a link from another vendor"
        )
        return Check("route", role, "problem" if role in CORE_ROLES else "absent", "no link works", fix)
    detail = f"{usable[0]}; {len(usable)} of {len(route.chain)} ready"
    kind = (role, usable[0].provider, usable[0].model)
    if (seconds := ledger.database.call(latency.recent_seconds, *kind) if ledger else None) is None:
        return Check("route", role, "ok", detail)
    detail += f"; {seconds:.3g} s a call of late"
    if seconds > route.slow_seconds:
        return Check(
            "route", role, "warning", f"{detail}, so it is tried last", "raise the route's slow_seconds"
        )
    return Check("route", role, "ok", detail)

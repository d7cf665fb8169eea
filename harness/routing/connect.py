"""Opening a table's adapters, and probing every link before the first dollar."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from harness.adapters.clis.adapter import MeteredCli, UnmeteredCli
from harness.adapters.http.metered import MeteredAdapter
from harness.adapters.links import Link
from harness.adapters.protocol import LinkAdapter, ProbeResult
from harness.adapters.registry import CLIS, adapter_for
from harness.contracts.contract import Contract
from harness.errors import Failure, LinkError, NotSetUpError, TransientError, exhausted
from harness.ledger import runs
from harness.log import log
from harness.routing.dispatcher import Dispatcher
from harness.routing.health import Health
from harness.routing.policies import independent
from harness.routing.table import RouteTable
from harness.spend.gate import Gate
from harness.workspace.host import SandboxHost


@asynccontextmanager
async def open_apis(table: RouteTable) -> AsyncIterator[dict[str, MeteredAdapter]]:
    async with AsyncExitStack() as stack:
        yield {
            name: await stack.enter_async_context(aclosing(adapter_for(provider)))
            for name, provider in table.providers.items()
        }


@asynccontextmanager
async def open_adapters(table: RouteTable, host: SandboxHost) -> AsyncIterator[dict[str, LinkAdapter]]:
    async with open_apis(table) as apis:
        adapters: dict[str, LinkAdapter] = {**apis}
        for name, provider in table.clis.items():
            parts = (CLIS[provider.api], provider, host)
            if provider.upstream:
                adapters[name] = MeteredCli(*parts, apis[provider.upstream])
            elif provider.unmetered:
                adapters[name] = UnmeteredCli(*parts)
        yield adapters


@asynccontextmanager
async def connect(
    table: RouteTable,
    contracts: Sequence[Contract[Any]],
    gate: Gate,
    host: SandboxHost,
    optional: Collection[str] = (),
) -> AsyncIterator[Dispatcher]:
    """Stops, having spent nothing, if any of the roles could not be served."""
    async with open_adapters(table, host) as adapters:
        links = list(dict.fromkeys(link for c in contracts for link in table.routes[c.role].chain))
        results = await asyncio.gather(*(probe(adapters[link.provider], link) for link in links))
        faults = {
            link: found for link, found in zip(links, results, strict=True) if isinstance(found, LinkError)
        }
        health = Health()
        for link, fault in faults.items():
            health.rest(link, fault)
        for contract in contracts:
            await _check_role(table, contract, faults, gate, contract.role in optional)
        yield Dispatcher(table, adapters, gate, health)


async def probe(adapter: LinkAdapter, link: Link, image: bool = False) -> ProbeResult | LinkError:
    transient = retry_if_exception_type(TransientError)
    twice = retry(retry=transient, stop=stop_after_attempt(2), wait=wait_random(0.2, 1), reraise=True)
    try:
        return await twice(adapter.probe)(link, image)
    except LinkError as fault:
        return fault


async def _check_role(
    table: RouteTable, contract: Contract[Any], faults: Mapping[Link, LinkError], gate: Gate, optional: bool
) -> None:
    def healthy(role: str | None) -> list[Link]:
        return [link for link in table.routes[role].chain if link not in faults] if role else []

    role = contract.role
    down = [link for link in table.routes[role].chain if link in faults]
    failures = [Failure(str(link), 0, faults[link].kind, str(faults[link])) for link in down]
    for failure in failures:
        told = log.bind(run=gate.run_id, role=role, **vars(failure))
        told.debug("not set up") if failure.kind == NotSetUpError.kind else told.warning("probe failed")
        await gate.database.transact(runs.record_failure, gate.run_id, "probe", role, failure)
    likely_author = healthy(contract.policy.independent_of)[:1]
    usable = [link for link in healthy(role) if all(independent(link, author) for author in likely_author)]
    if not usable and optional and all(f.kind == NotSetUpError.kind for f in failures):
        log.warning("a role is left out, as none of its links is set up", role=role)
        return
    if not usable:
        advice = (
            "nothing was spent. See harness doctor"
            + ", or try the task with --rehearse" * contract.is_research
        )
        raise exhausted(f"no link that the {role} may use passed its probe; {advice}", failures)
    if table.routes[role].chain[0] in faults:
        log.info("its first link is out", role=role, using=str(usable[0]))

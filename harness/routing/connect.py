"""Opening a table's adapters, and probing every link before the first dollar."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

import structlog
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from harness.adapters.base import Adapter, Link
from harness.adapters.registry import ADAPTERS
from harness.contracts.contract import Contract
from harness.errors import FailClosedError, Failure, LinkError, TransientError
from harness.ledger import runs
from harness.routing.dispatch import Dispatcher
from harness.routing.health import Health
from harness.routing.policies import independent
from harness.routing.table import RouteTable
from harness.spend.gate import Gate


@asynccontextmanager
async def open_adapters(table: RouteTable) -> AsyncIterator[dict[str, Adapter]]:
    async with AsyncExitStack() as stack:
        yield {
            name: await stack.enter_async_context(aclosing(ADAPTERS[provider.api](provider)))
            for name, provider in table.providers.items()
        }


@asynccontextmanager
async def connect(
    table: RouteTable, contracts: Sequence[Contract[Any]], gate: Gate
) -> AsyncIterator[Dispatcher]:
    """Fails closed, having spent nothing, if any of the roles could not be served."""
    async with open_adapters(table) as adapters:
        links = list(dict.fromkeys(link for c in contracts for link in table.routes[c.role].chain))
        results = await asyncio.gather(*(_probe(adapters[link.provider], link) for link in links))
        faults = {link: fault for link, fault in zip(links, results, strict=True) if fault}
        health = Health()
        for link, fault in faults.items():
            health.rest(link, fault)
        for contract in contracts:
            await _check_role(table, contract, faults, gate)
        yield Dispatcher(table, adapters, gate, health)


async def _probe(adapter: Adapter, link: Link) -> LinkError | None:
    transient = retry_if_exception_type(TransientError)
    twice = retry(retry=transient, stop=stop_after_attempt(2), wait=wait_random(0.2, 1), reraise=True)
    try:
        await twice(adapter.probe)(link)
    except LinkError as fault:
        return fault
    return None


async def _check_role(
    table: RouteTable, contract: Contract[Any], faults: Mapping[Link, LinkError], gate: Gate
) -> None:
    def healthy(role: str | None) -> list[Link]:
        return [link for link in table.routes[role].chain if link not in faults] if role else []

    role = contract.role
    down = [link for link in table.routes[role].chain if link in faults]
    failures = [Failure(str(link), 0, faults[link].kind, str(faults[link])) for link in down]
    for failure in failures:
        structlog.get_logger().warning("probe failed", run=gate.run_id, role=role, **vars(failure))
        await gate.database.transact(runs.record_failure, gate.run_id, "probe", role, failure)
    likely_author = healthy(contract.policy.independent_of)[:1]
    if not any(all(independent(link, author) for author in likely_author) for link in healthy(role)):
        raise FailClosedError(
            f"no link that the {role} may use passed its probe; nothing was spent", failures
        )

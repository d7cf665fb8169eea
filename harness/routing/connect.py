"""Opening a table's adapters, and probing every link before the first dollar."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_random

from harness.adapters.clis.adapter import MeteredCli, UnmeteredCli
from harness.adapters.http.metered import MeteredAdapter
from harness.adapters.links import Link
from harness.adapters.protocol import LinkAdapter, ProbeResult
from harness.adapters.registry import CLIS, adapter_for
from harness.contracts.contract import Contract
from harness.errors import Failure, FailureKind, LinkError, TransientError, exhausted
from harness.events.stream import inform, warn
from harness.events.types import PROBE_STEP
from harness.routing.attempt import record_failure
from harness.routing.dispatcher import Dispatcher
from harness.routing.fixes import fix_for
from harness.routing.health import Health
from harness.routing.policies import usable_links
from harness.routing.reconciler import reconciling
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.spend.money import dollars
from harness.workspace.host import SandboxHost


@asynccontextmanager
async def connect(
    run: RunContext,
    table: RouteTable,
    host: SandboxHost,
    *,
    probed: Sequence[Contract[Any]] = (),
    optional: Collection[str] = (),
    wait_minutes: float = 0,
) -> AsyncIterator[Dispatcher]:
    """Open the table's adapters, and give the run its dispatcher.

    The links of the `probed` roles are checked first, at no cost. If a role has no link that passes, this
    raises, unless the role is `optional` or another engineer has one. While the block lasts, assumed costs
    are looked up and corrected.
    """
    async with open_adapters(table, host) as adapters, reconciling(run, table, adapters):
        links = {link: None for contract in probed for link in table.routes[contract.role].chain}
        results = await asyncio.gather(*(probe(adapters[link.provider], link) for link in links))
        faults = {
            link: result for link, result in zip(links, results, strict=True) if isinstance(result, LinkError)
        }
        health = Health()
        for link, fault in faults.items():
            health.open_breaker(link, fault)
        engineers = [contract.role for contract in probed if table.routes[contract.role].is_engineer]
        if any(link not in faults for role in engineers for link in table.routes[role].chain):
            can_do_without = [*optional, *engineers]
        else:
            can_do_without = list(optional)
        for contract in probed:
            await _check_role(run, table, contract, faults, is_optional=contract.role in can_do_without)
        await _check_credit(run, table, dict(zip(links, results, strict=True)))
        yield Dispatcher(run, table, adapters, health, optional_roles=optional, wait_minutes=wait_minutes)


@asynccontextmanager
async def open_apis(table: RouteTable) -> AsyncIterator[dict[str, MeteredAdapter]]:
    """Open an adapter for each HTTP provider in the table."""
    async with AsyncExitStack() as stack:
        yield {
            name: await stack.enter_async_context(aclosing(adapter_for(provider)))
            for name, provider in table.providers.items()
        }


@asynccontextmanager
async def open_adapters(table: RouteTable, host: SandboxHost) -> AsyncIterator[dict[str, LinkAdapter]]:
    """Open an adapter for each HTTP provider, and for each agent CLI that is metered or opted in."""
    async with open_apis(table) as apis:
        adapters: dict[str, LinkAdapter] = {**apis}
        for name, provider in table.clis.items():
            cli = CLIS[provider.api]
            if provider.upstream:
                adapters[name] = MeteredCli(cli, provider, host, apis[provider.upstream])
            elif provider.unmetered:
                adapters[name] = UnmeteredCli(cli, provider, host)
        yield adapters


async def probe(adapter: LinkAdapter, link: Link, image: bool = False) -> ProbeResult | LinkError:
    """Check at no cost that a link could answer. A transient error gets a second try."""
    twice = AsyncRetrying(
        retry=retry_if_exception_type(TransientError),
        stop=stop_after_attempt(2),
        wait=wait_random(0.2, 1),
        reraise=True,
    )
    try:
        return await twice(adapter.probe, link, image)
    except LinkError as fault:
        return fault


async def _check_credit(
    run: RunContext, table: RouteTable, results: Mapping[Link, ProbeResult | LinkError]
) -> None:
    """Warn, once for each key, if it may spend less than the run may."""
    credit_by_provider = {
        table.billing_provider(link.provider): result.credit
        for link, result in results.items()
        if isinstance(result, ProbeResult) and result.credit is not None
    }
    if not credit_by_provider:
        return
    cap = await run.gate.tightest_cap()
    for provider, credit in credit_by_provider.items():
        if credit < cap.left:
            warn(
                "the key's credit is below the budget",
                detail=f"the key may spend {dollars(credit)} more, and {dollars(cap.left)} is left of "
                f"{cap.name}. Raise the key's limit at the provider, or lower the budget",
                provider=provider,
            )


async def _check_role(
    run: RunContext,
    table: RouteTable,
    contract: Contract[Any],
    faults: Mapping[Link, LinkError],
    is_optional: bool,
) -> None:
    """Record a role's failed probes, and raise if it is needed and has no link left to use."""
    role = contract.role
    chain = table.routes[role].chain
    failures = [
        Failure(str(link), 0, faults[link].kind, str(faults[link])) for link in chain if link in faults
    ]
    for failure in failures:
        await record_failure(run, PROBE_STEP, role, failure)

    usable = usable_links(table, contract, lambda link: link not in faults)
    if usable:
        if chain[0] in faults:
            inform("its first link is out", role=role, using=str(usable[0]))
    elif is_optional and all(failure.kind == FailureKind.NOT_SET_UP for failure in failures):
        warn("a role is left out, as none of its links is set up", role=role)
    elif is_optional:
        warn("a role is passed over until one of its links answers", role=role)
    else:
        advice = f"nothing was spent. To go on, {_fix_for_chain(table, chain, faults)}. See harness doctor"
        if contract.is_research:
            advice += ", or try the task with --rehearse"
        raise exhausted(f"no link that the {role} may use passed its probe; {advice}", failures)


def _fix_for_chain(table: RouteTable, chain: Sequence[Link], faults: Mapping[Link, LinkError]) -> str:
    """The fix for the first link that the user has set up, since that is the one that they meant to use."""
    for link in chain:
        if link not in faults:
            return "set up a link from another vendor than the author's"
        if faults[link].kind != FailureKind.NOT_SET_UP:
            return fix_for(table, link, faults[link])
    return "set up one of the links below"

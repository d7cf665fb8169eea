"""Probing every link of a route table. A probe asks, at no cost, whether a link could answer."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.adapters.clis.adapter import allowance_of
from harness.adapters.links import Link
from harness.adapters.protocol import LinkAdapter, ProbeResult
from harness.contracts.contract import Contract
from harness.errors import AccountError, LinkError
from harness.ledger import unmetered
from harness.ledger.store import Ledger
from harness.routing.connect import open_adapters, probe
from harness.routing.table import RouteTable
from harness.workspace.host import SandboxHost

Probes = Mapping[Link, ProbeResult | LinkError]
"""For each link, what its probe learnt, or why the link cannot be used."""


async def probe_links(table: RouteTable, contracts: Mapping[str, Contract[Any]], host: SandboxHost) -> Probes:
    """Probe the links of every chain and alternative, all at once."""
    wants_image: dict[Link, bool] = {}
    for role, route in table.routes.items():
        for link in (*route.chain, *route.alternative):
            wants_image[link] = contracts[role].policy.output == "image"
    async with open_adapters(table, host) as adapters:
        probes = [
            probe_with_tools(adapters[link.provider], link, image) for link, image in wants_image.items()
        ]
        results = await asyncio.gather(*probes)
    return dict(zip(wants_image, results, strict=True))


async def probe_with_tools(adapter: LinkAdapter, link: Link, image: bool = False) -> ProbeResult | LinkError:
    """Probe a link, and ask whether it takes tools."""
    result = await probe(adapter, link, image)
    if image or isinstance(result, LinkError):
        return result
    try:
        return replace(result, takes_tools=await adapter.takes_tools(link))
    except LinkError as error:
        return error


def apply_allowances(table: RouteTable, probes: Probes, ledger: Ledger) -> Probes:
    """Mark as unusable each unmetered link that has used up its allowance, or its subscription's limit."""
    updated = dict(probes)
    for link, result in probes.items():
        if isinstance(result, ProbeResult) and not table.billed_by(link):
            allowance = allowance_of(table.clis[link.provider])
            if obstacle := ledger.database.call(unmetered.obstacle, link.provider, link.model, allowance):
                updated[link] = AccountError(obstacle)
    return updated

"""Estimating what one generation of a research run would cost."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness.adapters.protocol import LinkAdapter, ProbeResult
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.doctor.check import Check
from harness.errors import LinkError
from harness.research.roles import Roles
from harness.routing.call import CallState
from harness.routing.connect import open_adapters, probe
from harness.routing.table import RouteTable
from harness.spend.money import dollars, nanos
from harness.text import counted
from harness.workspace.host import SandboxHost

# A reply is taken to use a quarter of its output limit.
_OUTPUT_LIMIT_DIVISOR = 4


@dataclass(frozen=True, kw_only=True)
class _CallCost:
    """The cost of one call, in nano-dollars."""

    likely: int
    reserved: int


async def check_generation_cost(
    *, table: RouteTable, roles: Roles, brief: Brief, ledger_folder: Path, width: int
) -> Check:
    """Price one proposal in each of `width` lanes, taking every role's brief to be as long as `brief`."""
    costs: dict[str, _CallCost] = {}
    async with open_adapters(table, SandboxHost([ledger_folder])) as adapters:
        for contract in roles.taking_part:
            if cost := await _cost_of_call(table, adapters, contract, brief):
                costs[contract.role] = cost

    check = partial(Check, section="task", name="generation")
    if unpriced := [contract.role for contract in roles.core if contract.role not in costs]:
        detail = f"its cost is unknown, as no metered link works for the {' or the '.join(unpriced)}"
        return check(status="warning", detail=detail)
    return check(status="ok", detail=_describe_costs(roles, costs, width))


async def _cost_of_call(
    table: RouteTable, adapters: Mapping[str, LinkAdapter], contract: Contract[Any], brief: Brief
) -> _CallCost | None:
    """Price a call on the role's first link that works. None if there is none, or if that is unmetered."""
    route = table.routes[contract.role]
    request = CallState(contract=contract, route=route, brief=brief, step="").request
    for link in route.chain:
        adapter = adapters[link.provider]
        result = await probe(adapter, link)
        if not isinstance(result, ProbeResult):
            continue
        if not result.rates:
            return None
        output_tokens = request.max_output_tokens // _OUTPUT_LIMIT_DIVISOR
        likely_usd = request.likely_prompt_tokens * result.rates.input + output_tokens * result.rates.output
        with suppress(LinkError):
            return _CallCost(likely=nanos(likely_usd), reserved=await adapter.quote(link, request))
    return None


def _describe_costs(roles: Roles, costs: Mapping[str, _CallCost], width: int) -> str:
    proposing = width * costs["engineer"].likely
    advising = sum(
        costs[adviser.role].likely // adviser.policy.every
        for adviser in roles.advisers
        if adviser.role in costs
    )
    judging = costs["falsifier"].likely + costs["reviewer"].likely
    largest_reservation = max(cost.reserved for cost in costs.values())
    return (
        f"about {dollars(proposing + advising)} for {counted(width, 'lane')}, and "
        f"{dollars(judging)} to judge each gain, if replies use a quarter of their limit; "
        f"the largest reservation is {dollars(largest_reservation)}"
    )

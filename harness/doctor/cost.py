"""Estimating what one generation of a research run would cost."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from harness.adapters.messages import ModelRequest
from harness.adapters.protocol import LinkAdapter, ProbeResult
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.doctor.check import Check
from harness.doctor.probes import probe_with_tools
from harness.doctor.tools import turns_on
from harness.errors import LinkError
from harness.ledger.accounts import Usage
from harness.research.roles import Roles
from harness.routing.call import CallState
from harness.routing.connect import open_adapters
from harness.routing.table import RouteTable
from harness.spend.money import dollars, nanos
from harness.spend.prices import Extras, Rates
from harness.text import counted
from harness.workspace.host import SandboxHost

# A reply is taken to use a quarter of its output limit.
_OUTPUT_LIMIT_DIVISOR = 4
# A call with tools is taken to use half of its turns, with this much written and shown in each.
_TURNS_DIVISOR = 2
_REPLY_TOKENS = 500
_RESULT_TOKENS = 1500


@dataclass(frozen=True, kw_only=True)
class _CallCost:
    """The cost of one call, in nano-dollars."""

    likely: int
    reserved: int
    in_turns: bool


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
    unpriced = [judge.role for judge in roles.judges if judge.role not in costs]
    if costs.keys().isdisjoint(roles.engineers):
        unpriced.insert(0, "engineer")
    if unpriced:
        detail = f"its cost is unknown, as no metered link works for the {' or the '.join(unpriced)}"
        return check(status="warning", detail=detail)
    return check(status="ok", detail=_describe_costs(roles, costs, width))


async def _cost_of_call(
    table: RouteTable, adapters: Mapping[str, LinkAdapter], contract: Contract[Any], brief: Brief
) -> _CallCost | None:
    """Price a call on the role's first link that works. None if there is none, or if that is unmetered."""
    route = table.routes[contract.role]
    for link in route.chain:
        adapter = adapters[link.provider]
        result = await probe_with_tools(adapter, link)
        if not isinstance(result, ProbeResult):
            continue
        if not result.rates:
            return None
        max_turns = turns_on(table, contract, result)
        shown = brief if max_turns == 1 else replace(brief, bundle="", body=brief.body + brief.overview)
        request = CallState(contract=contract, route=route, brief=shown, step="").request
        turns = 1 if max_turns == 1 else max(max_turns // _TURNS_DIVISOR, 2)
        likely = _likely_cost(request, result.rates, turns)
        # The last turn's reservation has the whole conversation in it.
        history_tokens = (turns - 1) * (_REPLY_TOKENS + _RESULT_TOKENS)
        growth = nanos(history_tokens * max(result.rates.input, result.rates.cache_write))
        with suppress(LinkError):
            reserved = await adapter.quote(link, request) + growth
            return _CallCost(
                likely=min(likely, route.call_cap or likely), reserved=reserved, in_turns=turns > 1
            )
    return None


def _likely_cost(request: ModelRequest, rates: Rates, turns: int) -> int:
    """Price a call that opens with `request`. Each turn reads the last one's prompt from the cache."""
    answer_tokens = request.max_output_tokens // _OUTPUT_LIMIT_DIVISOR
    prompt_tokens = request.likely_prompt_tokens
    cached_tokens = 0
    usd = Decimal(0)
    for turn in range(1, turns + 1):
        usage = Usage(
            input_tokens=prompt_tokens,
            output_tokens=answer_tokens if turn == turns else min(_REPLY_TOKENS, answer_tokens),
            cache_read_tokens=cached_tokens,
            cache_write_tokens=prompt_tokens - cached_tokens if turns > 1 else 0,
        )
        usd += rates.cost(usage, Extras())
        cached_tokens = prompt_tokens
        prompt_tokens += _REPLY_TOKENS + _RESULT_TOKENS
    return nanos(usd)


def _describe_costs(roles: Roles, costs: Mapping[str, _CallCost], width: int) -> str:
    proposals = {name: costs[name].likely for name in roles.engineers if name in costs}
    proposing = width * sum(proposals.values()) // len(proposals)
    advising = sum(
        costs[adviser.role].likely // adviser.policy.every
        for adviser in roles.advisers
        if adviser.role in costs
    )
    judging = costs["falsifier"].likely + costs["reviewer"].likely
    largest_reservation = max(cost.reserved for cost in costs.values())
    assumption = "replies use a quarter of their limit"
    if any(cost.in_turns for cost in costs.values()):
        assumption += ", calls with tools use half their turns, and the cache hits"
    lanes = counted(width, "lane")
    if len(roles.engineers) > 1:
        each = ", ".join(f"{name} {dollars(cost)}" for name, cost in proposals.items())
        lanes += f" shared evenly (a call: {each})"
    return (
        f"about {dollars(proposing + advising)} for {lanes}, and "
        f"{dollars(judging)} to judge each gain, if {assumption}; "
        f"the largest reservation is {dollars(largest_reservation)}"
    )

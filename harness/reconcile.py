"""Asking OpenRouter what the calls of unknown cost really cost, and correcting the ledger."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from harness.adapters.http.openrouter.adapter import OpenRouter
from harness.errors import LinkError
from harness.ledger import corrections
from harness.ledger.corrections import AssumedCall
from harness.ledger.store import Ledger
from harness.routing.connect import open_apis
from harness.routing.table import RouteTable
from harness.spend.money import nanos

_MAX_CONCURRENT_LOOKUPS = 4


@dataclass(frozen=True, kw_only=True)
class CorrectedCall:
    """A call whose assumed cost has been replaced with its true cost."""

    call: AssumedCall
    true_cost: int


@dataclass
class Reconciliation:
    """Which calls were corrected, and which stay assumed."""

    corrected: list[CorrectedCall] = field(default_factory=list)
    uncorrected: Counter[str] = field(default_factory=Counter)
    """How many calls stay assumed, for each reason."""
    still_assumed_nanos: int = 0


async def reconcile(ledger: Ledger, table: RouteTable) -> Reconciliation:
    """Look up the true cost of every assumed call in the ledger, and record those that are known."""
    result = Reconciliation()
    lookup_slots = asyncio.Semaphore(_MAX_CONCURRENT_LOOKUPS)

    async def correct(call: AssumedCall, adapter: object) -> str | None:
        """Correct one call. Returns None, or the reason why that could not be done."""
        if not isinstance(adapter, OpenRouter):
            return "only OpenRouter can be asked"
        if not call.generation_id:
            return "it ended before OpenRouter gave it an id"
        try:
            async with lookup_slots:
                usd, (input_tokens, output_tokens) = await adapter.look_up_cost(call.generation_id)
        except LinkError as error:
            return str(error)
        cost = nanos(usd)
        await ledger.database.transact(
            corrections.correct, call, cost=cost, input_tokens=input_tokens, output_tokens=output_tokens
        )
        result.corrected.append(CorrectedCall(call=call, true_cost=cost))
        return None

    async with open_apis(table) as adapters:
        calls = await ledger.database.transact(corrections.assumed_calls)
        lookups = [correct(call, adapters.get(_billing_provider(call, table))) for call in calls]
        reasons = await asyncio.gather(*lookups)
    for call, reason in zip(calls, reasons, strict=True):
        if reason:
            result.uncorrected[reason] += 1
            result.still_assumed_nanos += call.cost_nanos
    return result


def _billing_provider(call: AssumedCall, table: RouteTable) -> str:
    """Name the provider that billed a call. For an agent CLI, that is the API which the CLI was using."""
    cli = table.clis.get(call.provider)
    return cli.upstream if cli and cli.upstream else call.provider

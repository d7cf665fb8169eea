"""Asking OpenRouter what the calls of unknown cost really cost, and correcting the ledger."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from harness.ledger import corrections
from harness.ledger.corrections import AssumedCall, Correction
from harness.ledger.store import Ledger
from harness.routing.connect import open_apis
from harness.routing.reconciler import CostLookup
from harness.routing.table import RouteTable


@dataclass
class Reconciliation:
    """Which calls were corrected, and which stay assumed."""

    corrected: list[Correction] = field(default_factory=list)
    uncorrected: Counter[str] = field(default_factory=Counter)
    """How many calls stay assumed, for each reason."""
    still_assumed_nanos: int = 0


async def reconcile(ledger: Ledger, table: RouteTable) -> Reconciliation:
    """Look up the true cost of every assumed call in the ledger, and record those that are known."""
    result = Reconciliation()

    async def correct(call: AssumedCall, lookup: CostLookup) -> None:
        answer = await lookup.ask(call)
        if isinstance(answer, Correction):
            await ledger.database.transact(corrections.correct, answer)
            result.corrected.append(answer)
        else:
            result.uncorrected[answer] += 1
            result.still_assumed_nanos += call.cost_nanos

    async with open_apis(table) as adapters:
        lookup = CostLookup(table, adapters)
        calls = await ledger.database.transact(corrections.assumed_calls)
        await asyncio.gather(*(correct(call, lookup) for call in calls))
    return result

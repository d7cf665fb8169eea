"""Asking OpenRouter what the calls of unknown cost really cost."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from harness.adapters.http.openrouter.adapter import OpenRouter
from harness.errors import LinkError
from harness.ledger import corrections
from harness.ledger.corrections import Assumed
from harness.ledger.store import Ledger
from harness.routing.connect import open_apis
from harness.routing.table import RouteTable
from harness.spend.money import nanos

_AT_ONCE = 4


@dataclass
class Reconciled:
    corrected: list[tuple[Assumed, int]] = field(default_factory=list)
    left: Counter[str] = field(default_factory=Counter)
    """How many stay assumed, for each reason."""
    left_nanos: int = 0


async def reconcile(ledger: Ledger, table: RouteTable) -> Reconciled:
    done = Reconciled()
    slots = asyncio.Semaphore(_AT_ONCE)

    async def correct(call: Assumed, api: object) -> str | None:
        if not isinstance(api, OpenRouter):
            return "only OpenRouter can be asked"
        if not call.generation_id:
            return "it ended before OpenRouter gave it an id"
        try:
            async with slots:
                cost, tokens = await api.look_up_cost(call.generation_id)
        except LinkError as error:
            return str(error)
        await ledger.database.transact(corrections.correct, call, nanos(cost), tokens)
        done.corrected.append((call, nanos(cost)))
        return None

    async with open_apis(table) as apis:
        calls = await ledger.database.transact(corrections.still_assumed)
        payees = {name: cli.upstream for name, cli in table.clis.items()}
        asking = (correct(call, apis.get(payees.get(call.provider) or call.provider)) for call in calls)
        for call, reason in zip(calls, await asyncio.gather(*asking), strict=True):
            if reason:
                done.left[reason] += 1
                done.left_nanos += call.cost_nanos
    return done

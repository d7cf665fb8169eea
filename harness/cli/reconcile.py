"""harness reconcile"""

import json
import os
from contextlib import suppress

import typer

from harness.cli.options import JsonOption, LedgerOption, RoutesOption
from harness.errors import LedgerError
from harness.text import counted, printable


def reconcile(routes: RoutesOption = None, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Replace assumed costs with OpenRouter's own, and check the ledger's totals."""
    import asyncio

    from harness.ledger.corrections import discrepancies
    from harness.ledger.reader import reading
    from harness.ledger.store import Ledger
    from harness.paths import find_routes, ledger_folder
    from harness.reconcile import reconcile
    from harness.reports.formats import leave_files
    from harness.routing.table import load_table
    from harness.spend.money import decimal_string, dollars

    with Ledger.existing(ledger_folder(ledger)) as store:
        done = asyncio.run(reconcile(store, load_table(find_routes(routes), os.environ, every_provider=True)))
    for run_id in {call.run_id for call, _ in done.corrected}:
        with suppress(OSError):
            leave_files(store.folder, run_id)
    with reading(store.folder) as reader:
        faults = discrepancies(reader.db)
    if as_json:
        corrected = [
            {
                "call": str(call.id),
                "assumed_usd": decimal_string(call.cost_nanos),
                "cost_usd": decimal_string(cost),
            }
            for call, cost in done.corrected
        ]
        left = [{"reason": reason, "calls": count} for reason, count in done.left.items()]
        assumed = decimal_string(done.left_nanos)
        print(
            json.dumps(
                {"corrected": corrected, "left": left, "assumed_usd": assumed, "discrepancies": faults}
            )
        )
    else:
        lines = [
            f"Call {call.id}: {dollars(call.cost_nanos)} assumed, {dollars(cost)} billed"
            + ", which is MORE than was reserved" * (cost > call.cost_nanos)
            for call, cost in done.corrected
        ]
        lines.append(
            f"{counted(len(done.corrected), 'call')} corrected; {dollars(done.left_nanos)} is still assumed."
        )
        lines += [f"  {counted(count, 'call')}: {reason}" for reason, count in done.left.items()]
        lines += [f"MISMATCH: {fault}" for fault in faults] or ["The ledger's totals agree with its entries."]
        print(printable("\n".join(lines)))
    raise typer.Exit(LedgerError.exit_code if faults else 0)

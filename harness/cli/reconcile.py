"""The `harness reconcile` command."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from harness.cli.options import JsonOption, LedgerOption, RoutesOption
from harness.errors import LedgerError
from harness.text import counted, printable

if TYPE_CHECKING:
    from harness.reconcile import Reconciliation


def reconcile(routes: RoutesOption = None, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Replace assumed costs with OpenRouter's own, and check the ledger's totals."""
    import asyncio

    from harness.ledger.audit import discrepancies
    from harness.ledger.reader import reading
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.reconcile import reconcile
    from harness.reports.formats import leave_files
    from harness.routing.table import load_table
    from harness.routing.table_lookup import find_routes
    from harness.workspace.env_file import read_environment

    with Ledger.existing(ledger_folder(ledger)) as store:
        table = load_table(find_routes(routes), read_environment(), every_provider=True)
        result = asyncio.run(reconcile(store, table))
    for run_id in {corrected.call.run_id for corrected in result.corrected}:
        with suppress(OSError):
            leave_files(store.folder, run_id)
    with reading(store.folder) as reader:
        mismatches = discrepancies(reader.db)

    if as_json:
        print(_as_json(result, mismatches))
    else:
        print(_as_text(result, mismatches))
    raise typer.Exit(LedgerError.exit_code if mismatches else 0)


def _as_json(result: "Reconciliation", mismatches: list[str]) -> str:
    from harness.spend.money import decimal_string

    document = {
        "corrected": [
            {
                "call": str(corrected.call.id),
                "assumed_usd": decimal_string(corrected.call.cost_nanos),
                "cost_usd": decimal_string(corrected.cost),
            }
            for corrected in result.corrected
        ],
        "left": [{"reason": reason, "calls": count} for reason, count in result.uncorrected.items()],
        "assumed_usd": decimal_string(result.still_assumed_nanos),
        "discrepancies": mismatches,
    }
    return json.dumps(document)


def _as_text(result: "Reconciliation", mismatches: list[str]) -> str:
    from harness.spend.money import dollars

    lines = []
    for corrected in result.corrected:
        call = corrected.call
        line = f"Call {call.id}: {dollars(call.cost_nanos)} assumed, {dollars(corrected.cost)} billed"
        if corrected.cost > call.reserved_nanos:
            line += ", which is MORE than was reserved"
        lines.append(line)

    still_assumed = dollars(result.still_assumed_nanos)
    lines.append(f"{counted(len(result.corrected), 'call')} corrected; {still_assumed} is still assumed.")
    lines.extend(f"  {counted(count, 'call')}: {reason}" for reason, count in result.uncorrected.items())
    if mismatches:
        lines.extend(f"MISMATCH: {mismatch}" for mismatch in mismatches)
    else:
        lines.append("The ledger's totals agree with its entries.")
    return printable("\n".join(lines))

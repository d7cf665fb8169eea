"""harness doctor"""

import json
import os
import sys

import typer

from harness.cli.options import JsonOption, LedgerOption, RoutesOption
from harness.errors import ConfigError


def doctor(routes: RoutesOption = None, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Check keys, programs, models, prices and the sandbox, at no cost."""
    import asyncio

    from harness.doctor.checks import examine
    from harness.doctor.printing import print_checks
    from harness.routing.table import load_table
    from harness.workspace import find_routes, ledger_folder

    checks = asyncio.run(examine(load_table(find_routes(routes), os.environ), ledger_folder(ledger)))
    healthy = all(check.status != "problem" for check in checks)
    if as_json:
        print(json.dumps({"healthy": healthy, "checks": [vars(check) for check in checks]}))
    else:
        print_checks(checks, sys.stdout)
    raise typer.Exit(0 if healthy else ConfigError.exit_code)

"""harness doctor"""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import IncludeOption, JsonOption, LedgerOption, ReadOption, RoutesOption, WidthOption
from harness.errors import ConfigError
from harness.research.limits import WIDTH


def doctor(
    task: Annotated[
        Path | None, typer.Argument(help="Also score its baseline, and price a generation.")
    ] = None,
    routes: RoutesOption = None,
    width: WidthOption = WIDTH,
    read: ReadOption = None,
    include: IncludeOption = None,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Check keys, programs, models, prices and the sandbox, at no cost."""
    import asyncio

    from harness.doctor.checks import examine
    from harness.doctor.printing import print_checks
    from harness.doctor.task import examine_task
    from harness.paths import find_routes, ledger_folder
    from harness.research.task.file import task_options
    from harness.research.task.model import load_task
    from harness.routing.table import load_table

    table = load_table(find_routes(routes, task), os.environ)
    folder = ledger_folder(ledger, task)
    loaded = load_task(task, folder, task_options(read, include)) if task else None
    checks = asyncio.run(examine(table, folder, loaded.folder if loaded else None))
    checks += asyncio.run(examine_task(loaded, table, folder, width)) if loaded else []
    healthy = all(check.status != "problem" for check in checks)
    if as_json:
        print(json.dumps({"healthy": healthy, "checks": [vars(check) for check in checks]}))
    else:
        print_checks(checks, sys.stdout)
    raise typer.Exit(0 if healthy else ConfigError.exit_code)

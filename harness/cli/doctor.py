"""The `harness doctor` command."""

import json
from dataclasses import asdict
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

    from harness.doctor.check import print_checks
    from harness.doctor.setup import check_setup
    from harness.doctor.task import check_task
    from harness.paths import find_routes, ledger_folder
    from harness.research.task.file import task_options
    from harness.research.task.loading import load_task
    from harness.routing.table import load_table
    from harness.workspace.env_file import read_environment

    table = load_table(find_routes(routes, task), read_environment(task))
    folder = ledger_folder(ledger, task)
    loaded_task = load_task(task, folder, task_options(read, include)) if task else None
    checks = asyncio.run(check_setup(table, folder, loaded_task.folder if loaded_task else None))
    if loaded_task:
        checks += asyncio.run(check_task(loaded_task, table, folder, width))
    is_healthy = all(check.status != "problem" for check in checks)
    if as_json:
        print(json.dumps({"healthy": is_healthy, "checks": [asdict(check) for check in checks]}))
    else:
        print_checks(checks)
    raise typer.Exit(0 if is_healthy else ConfigError.exit_code)

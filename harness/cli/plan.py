"""From what was typed to a checked plan for a run, live or rehearsed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.contracts.envelopes import ENVELOPES
from harness.errors import ConfigError
from harness.rehearsal.server import rehearsal_table
from harness.reports.phrases import REHEARSAL
from harness.research.roles import load_roles
from harness.research.run import Plan
from harness.research.task import Task, load_task
from harness.research.turns import Schedule
from harness.routing.table import RouteTable, load_table
from harness.workspace import EXAMPLE_TASK, find_routes


@contextmanager
def planned(
    task_folder: Path | None,
    routes: str | None,
    budget: int,
    schedule: Schedule,
    ledger: Path,
    rehearse: bool,
    sandboxed: bool,
) -> Iterator[Plan]:
    task = load_task(task_folder or EXAMPLE_TASK, ledger)
    table = load_table(find_routes(routes), os.environ)
    roles = load_roles(task.folder, table)
    _refuse_keys_in(task, table)
    plan = Plan(task, roles, table, "real", budget, schedule, sandboxed)
    missing = _missing_keys(table) if task_folder is None and routes is None else []
    if not (rehearse or missing):
        yield plan
        return
    print(REHEARSAL, file=sys.stderr)
    if missing and not rehearse:
        print(f"For a real run, set {' and '.join(missing)}.", file=sys.stderr)
    with rehearsal_table(table) as stand_ins:
        yield replace(plan, table=stand_ins, book="rehearsal")


def _refuse_keys_in(task: Task, table: RouteTable) -> None:
    """A task's files go into the ledger, into briefs and to candidate code."""
    for path, file in {**task.public, **task.hidden}.items():
        if variable := table.key_in(file.content):
            raise ConfigError(
                f"{task.folder / path} holds the value of {variable}: "
                "move the key out of the task, or into a .env file, which is never read"
            )


def _missing_keys(table: RouteTable) -> list[str]:
    """For each research role whose every link lacks a key, the variable of its first."""
    missing = set()
    for chain in (table.routes[role].chain for role in ENVELOPES):
        lacking = [api.key_variable for api in map(table.billed_by, chain) if api and api.lacks_key]
        missing |= {lacking[0]} if len(lacking) == len(chain) else set()
    return sorted(missing)

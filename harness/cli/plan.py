"""From what was typed to a checked plan for a run, live or rehearsed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.errors import ConfigError
from harness.rehearsal.server import rehearsal_table
from harness.reports.phrases import REHEARSAL
from harness.research.roles import load_roles
from harness.research.run import Plan
from harness.research.task import Task, load_task
from harness.research.turns import Schedule
from harness.routing.policies import check_table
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
    roles = load_roles(task.folder)
    table = load_table(find_routes("default" if routes is None else routes), os.environ)
    check_table(table, roles.in_order)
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
    for provider in table.providers.values():
        for path, file in {**task.public, **task.hidden}.items():
            if provider.secret and provider.secret in file.content:
                raise ConfigError(
                    f"{task.folder / path} holds the value of {provider.key_variable}: "
                    "move the key out of the task, or into a .env file, which is never read"
                )


def _missing_keys(table: RouteTable) -> list[str]:
    """For each role that has no link with a key, the variable of its first."""
    chains = ([table.providers[link.provider] for link in route.chain] for route in table.routes.values())
    return sorted({chain[0].key_variable for chain in chains if all(p.lacks_key for p in chain)})

"""From what was typed to a checked plan for a run: new or resumed, live or rehearsed."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path

from harness import keys
from harness.config import read_text
from harness.contracts.envelopes.research import CORE_ROLES
from harness.errors import BudgetExhaustedError, ConfigError, FailClosedError
from harness.ledger import accounts
from harness.ledger.accounts import RunMode
from harness.ledger.runs import RunRow
from harness.ledger.store import Ledger
from harness.paths import EXAMPLE_TASK, find_routes, format_of
from harness.reports.phrases import REHEARSAL
from harness.research.evaluation.placement import cluster_named
from harness.research.limits import SearchLimits
from harness.research.roles import idle_roles, load_roles
from harness.research.run import RunConfig, run_research
from harness.research.task.file import TaskOptions
from harness.research.task.model import Task, files_of_copy, load_copy, load_task
from harness.routing.table import RouteTable, load_table
from harness.runtime.notices import URL_VARIABLE, Event, Notices
from harness.runtime.workflow import Outcome
from harness.spend.money import dollars
from harness.text import say


@dataclass(frozen=True)
class RunOptions:
    task: Path | None
    routes: RouteTable | str | None
    budget: int
    limits: SearchLimits
    rehearse: bool
    sandboxed: bool
    cluster: str | None = None
    options: TaskOptions | None = None


def configure_run(wishes: RunOptions, ledger: Path, environment: Mapping[str, str]) -> RunConfig:
    task = load_task(wishes.task or EXAMPLE_TASK, ledger, wishes.options)
    if not isinstance(table := wishes.routes, RouteTable):
        table = load_table(find_routes(table, wishes.task), environment)
    roles = load_roles(task.folder, table)
    for warning in idle_roles(task.folder, table, roles):
        say(f"warning: {warning}")
    _check_secrets(task, table, environment, wishes.rehearse)
    missing = missing_keys(table) if wishes.task is None and wishes.routes is None else []
    if rehearsal := wishes.rehearse or bool(missing):
        print(REHEARSAL, file=sys.stderr)
    if missing and not wishes.rehearse:
        print(f"For a real run, set {' and '.join(missing)}.", file=sys.stderr)
    book: RunMode = "rehearsal" if rehearsal else "real"
    notices = Notices(environment, task.folder, rehearsal)
    return RunConfig(
        task,
        roles,
        table,
        book,
        wishes.budget,
        wishes.limits,
        wishes.sandboxed,
        cluster_named(wishes.cluster),
        notices,
    )


def configure_resume(
    run: RunRow,
    ledger: Ledger,
    budget: int | None,
    routes: str | None,
    cluster: str | None,
    environment: Mapping[str, str],
) -> RunConfig:
    """From the run's own copies, but for the scorer, which is taken as it stands now."""
    kept = ledger.run_folder(run.id)
    source = Path(run.settings["routes"])
    task = _task_to_resume(run, ledger)
    if run.settings["python"]:
        os.environ.setdefault("HARNESS_PYTHON", run.settings["python"])
    if routes:
        table = load_table(find_routes(routes, task.folder), environment)
    else:
        table = load_table(source, environment, copy=kept / "routes.toml")
        if source.is_file() and read_text(source) != table.text:
            say(f"{source} has changed; the run keeps its own copy unless you pass --routes")
    _check_secrets(task, table, environment, run.book == "rehearsal")
    cap = ledger.database.call(accounts.read_cap, accounts.run_cap_id(run.id))
    if budget is not None and budget < cap.spent:
        raise ConfigError(f"--budget is the run's whole cap, and it has spent {dollars(cap.spent)} already")
    if rehearsal := run.book == "rehearsal":
        print(REHEARSAL, file=sys.stderr)
    return RunConfig(
        task,
        load_roles(kept, table),
        table,
        run.book,
        cap.limit if budget is None else budget,
        SearchLimits(**{field.name: run.settings[field.name] for field in fields(SearchLimits)}),
        run.settings["sandbox"] != "none",
        cluster_named(run.settings.get("cluster") if cluster is None else cluster),
        Notices(environment, task.folder, rehearsal),
        run.schedule_id,
        run,
    )


async def execute_run(plan: RunConfig, ledger: Path) -> Outcome[str]:
    if plan.book == "real":
        return await run_research(plan, ledger)
    from harness.research.rehearsal.server import rehearsal_table  # late, as a real run need not wait for it

    roles = plan.roles.keeping(lambda role: role != "operator")  # a rehearsal has no costly steps
    with rehearsal_table(plan.table, roles.taking_part) as stand_ins:
        return await run_research(replace(plan, table=stand_ins, roles=roles), ledger)


async def execute_run_with_notices(plan: RunConfig, ledger: Path) -> Outcome[str]:
    """For a run that a user starts. A schedule has its own rules for notices."""
    plan.notices.check()
    outcome = await execute_run(plan, ledger)
    if isinstance(stop := outcome.stop, BudgetExhaustedError | FailClosedError):
        event: Event = "failed_closed" if isinstance(stop, FailClosedError) else "budget_reached"
        plan.notices.send(event, outcome.summary.run.id, f"run {outcome.summary.run.id} has stopped: {stop}")
        await plan.notices.flush()
    return outcome


def _task_to_resume(run: RunRow, ledger: Ledger) -> Task:
    folder = Path(run.task)
    copies = ledger.run_folder(run.id)
    options = TaskOptions.model_validate(run.settings.get("options", {}))
    if format_of(folder):
        now = load_task(folder, ledger.folder, options)
    else:
        say(f"{folder} is gone, so the run goes on with its own copy")
        changed = copies / f"task-{run.settings['scorer']}"
        now = load_copy(changed if changed.is_dir() else copies / "task", ledger.folder, options)
    trusted = {path: file for path, file in now.public.items() if not now.may_edit(path)}
    first = {path: file for path, file in files_of_copy(copies / "task").items() if file.text is not None}
    return replace(now, folder=folder, public=trusted | {**now.program_in(first)})


def _check_secrets(task: Task, table: RouteTable, environment: Mapping[str, str], rehearsal: bool) -> None:
    """A task's files go into the ledger, into briefs and to candidate code."""
    passed = [name for step in task.settings.costly.values() for name in step.pass_env]
    if not rehearsal and (unset := [name for name in passed if name not in environment]):
        raise ConfigError(
            f"a costly step takes {unset[0]}, which is not set; a schedule reads it from its env file"
        )
    secrets = table.keys | keys.named(environment, [*passed, URL_VARIABLE])
    for path, file in task.files.items():
        if variable := keys.held_in(file.content, secrets):
            raise ConfigError(
                f"{task.folder / path} holds the value of {variable}: "
                "move the key out of the task, or into a .env file, which is never read"
            )


def missing_keys(table: RouteTable) -> list[str]:
    """For each core role whose every link lacks a key, the variable of its first."""
    missing = set()
    for chain in (table.routes[role].chain for role in CORE_ROLES):
        lacking = [api.key_variable for api in map(table.billed_by, chain) if api and api.lacks_key]
        missing |= {lacking[0]} if len(lacking) == len(chain) else set()
    return sorted(missing)

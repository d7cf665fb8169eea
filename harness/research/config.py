"""The entry points of research: turn the user's options into a checked `RunConfig`, and execute it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness import keys
from harness.config import read_text
from harness.contracts.envelopes.research import CORE_ROLES
from harness.errors import BudgetExhaustedError, ConfigError, FailClosedError
from harness.ledger import accounts
from harness.ledger.run_settings import RunSettings
from harness.ledger.runs import RunRow
from harness.ledger.store import Ledger
from harness.paths import EXAMPLE_TASK
from harness.reports.phrases import REHEARSAL
from harness.research.evaluation.placement import parse_cluster_option
from harness.research.limits import SearchLimits
from harness.research.roles import idle_roles, load_roles
from harness.research.run import RunConfig, run_research
from harness.research.task.chosen_python import keeping_python
from harness.research.task.definition import Task
from harness.research.task.file import TaskOptions
from harness.research.task.loading import load_task
from harness.research.task.run_copy import load_to_resume
from harness.routing.table import RouteTable, load_table
from harness.routing.table_lookup import find_routes
from harness.runtime.notices import URL_VARIABLE, Event, Notices
from harness.runtime.workflow import Outcome
from harness.spend.money import dollars
from harness.text import say


@dataclass(frozen=True)
class RunOptions:
    """What the user asked of a new run, before anything is loaded."""

    task: Path | None
    """None for the example task."""
    routes: RouteTable | str | None
    """A table, or the path or name of one. None for the default."""
    budget: int
    limits: SearchLimits
    wait_minutes: float
    rehearse: bool
    sandboxed: bool
    cluster: str | None = None
    options: TaskOptions | None = None


def configure_run(options: RunOptions, ledger_folder: Path, environment: Mapping[str, str]) -> RunConfig:
    """Load and check all that a new run needs.

    With no task, no routes and a missing API key, the run becomes a rehearsal of the example task.
    """
    task = load_task(options.task or EXAMPLE_TASK, ledger_folder, options.options)
    if isinstance(options.routes, RouteTable):
        table = options.routes
    else:
        table = load_table(find_routes(options.routes, options.task), environment)
    roles = load_roles(task.folder, table, task.has_own_contracts)
    for warning in idle_roles(task.folder, table, roles, task.has_own_contracts):
        say(f"warning: {warning}")
    _check_secrets(task, table, environment, is_rehearsal=options.rehearse)

    uses_defaults = options.task is None and options.routes is None
    unset_keys = missing_keys(table) if uses_defaults else []
    is_rehearsal = options.rehearse or bool(unset_keys)
    if is_rehearsal:
        print(REHEARSAL, file=sys.stderr)
    if unset_keys and not options.rehearse:
        print(f"For a real run, set {' and '.join(unset_keys)}, in your shell or in .env.", file=sys.stderr)

    return RunConfig(
        task=task,
        roles=roles,
        table=table,
        mode="rehearsal" if is_rehearsal else "real",
        budget=options.budget,
        limits=options.limits,
        wait_minutes=options.wait_minutes,
        sandboxed=options.sandboxed,
        environment=environment,
        notices=Notices(environment, task.folder, is_rehearsal),
        cluster=parse_cluster_option(options.cluster),
    )


def configure_resume(
    run: RunRow,
    ledger: Ledger,
    budget: int | None,
    routes: RouteTable | str | None,
    cluster: str | None,
    environment: Mapping[str, str],
) -> RunConfig:
    """Load a stopped run from its own copies, but for the scorer, which is taken as it stands now.

    `budget`, `routes` and `cluster` replace the run's own, unless they are None.
    """
    settings = RunSettings.of(run)
    run_folder = ledger.run_folder(run.id)
    is_rehearsal = run.book == "rehearsal"
    with keeping_python(settings.python):
        task = load_to_resume(
            Path(run.task),
            run_folder=run_folder,
            scorer=settings.scorer,
            options=TaskOptions.model_validate(settings.options),
            ledger=ledger.folder,
        )
    task = _with_answer_of(run, task)
    if isinstance(routes, RouteTable):
        table = routes
    elif routes:
        table = load_table(find_routes(routes, task.folder), environment)
    else:
        table = _load_kept_table(Path(settings.routes), run_folder, environment)
    _check_secrets(task, table, environment, is_rehearsal=is_rehearsal)

    cap = ledger.database.call(accounts.read_cap, accounts.run_cap_id(run.id))
    if budget is not None and budget < cap.spent:
        raise ConfigError(f"--budget is the run's whole cap, and it has spent {dollars(cap.spent)} already")
    if is_rehearsal:
        print(REHEARSAL, file=sys.stderr)

    return RunConfig(
        task=task,
        roles=load_roles(run_folder, table),
        table=table,
        mode=run.book,
        budget=cap.limit if budget is None else budget,
        limits=SearchLimits(
            width=settings.width,
            patience=settings.patience,
            generations=settings.generations,
            minutes=settings.minutes,
        ),
        wait_minutes=settings.wait_minutes,
        sandboxed=settings.sandbox != "none",
        cluster=parse_cluster_option(settings.cluster if cluster is None else cluster),
        environment=environment,
        notices=Notices(environment, task.folder, is_rehearsal),
        schedule_id=run.schedule_id,
        resumes=run,
    )


async def execute_run(config: RunConfig, ledger_folder: Path) -> Outcome[str]:
    """Run the search. In a rehearsal, local stand-ins answer in the models' place."""
    if config.mode == "real":
        return await run_research(config, ledger_folder)

    # Imported late, so that a real run need not wait for it.
    from harness.research.rehearsal.server import rehearsal_table

    roles = config.roles.keeping(lambda role: role != "operator")  # a rehearsal has no costly steps
    with rehearsal_table(config.table, roles.taking_part) as stand_ins:
        return await run_research(replace(config, table=stand_ins, roles=roles), ledger_folder)


async def execute_run_with_notices(config: RunConfig, ledger_folder: Path) -> Outcome[str]:
    """Run the search, and send a notice if it fails closed or reaches its budget.

    This is for a run that a user starts. A schedule has its own rules for notices.
    """
    config.notices.check()
    outcome = await execute_run(config, ledger_folder)
    if isinstance(outcome.stop, BudgetExhaustedError | FailClosedError):
        event: Event = "failed_closed" if isinstance(outcome.stop, FailClosedError) else "budget_reached"
        run_id = outcome.summary.run.id
        config.notices.send(event, run_id, f"run {run_id} has stopped: {outcome.stop}")
        await config.notices.flush()
    return outcome


def missing_keys(table: RouteTable) -> list[str]:
    """Name the key variables to set: the first link's, for each core role whose every link lacks a key."""
    variables = set()
    for role in CORE_ROLES:
        routes = table.engineers if role == "engineer" else [role]
        chain = [link for name in routes for link in table.routes[name].chain]
        unset = [api.key_variable for api in map(table.billed_by, chain) if api and api.lacks_key]
        if len(unset) == len(chain):
            variables.add(unset[0])
    return sorted(variables)


def _with_answer_of(run: RunRow, task: Task) -> Task:
    """Keep to what the run began with as its answer, since its candidates have outputs or else have none."""
    answer = RunSettings.of(run).answer
    if answer == task.settings.answer:
        return task
    if answer == "output":
        raise ConfigError(f'run {run.id} began with answer = "output": put that back, or start a new run')
    return replace(task, settings=task.settings.model_copy(update={"answer": answer}))


def _load_kept_table(source: Path, run_folder: Path, environment: Mapping[str, str]) -> RouteTable:
    """Load the run's own copy of its route table, and say so if the `source` has changed since."""
    table = load_table(source, environment, copy=run_folder / "routes.toml")
    if source.is_file() and read_text(source) != table.text:
        say(f"{source} has changed; the run keeps its own copy unless you pass --routes")
    return table


def _check_secrets(
    task: Task, table: RouteTable, environment: Mapping[str, str], *, is_rehearsal: bool
) -> None:
    """Refuse a task whose costly steps lack a variable, or whose files hold a key.

    A task's files go into the ledger, into briefs and to candidate code.
    """
    passed_variables = [name for step in task.settings.costly.values() for name in step.pass_env]
    unset = [name for name in passed_variables if name not in environment]
    if unset and not is_rehearsal:
        raise ConfigError(
            f"a costly step takes {unset[0]}, which is not set: export it, or put it in the workspace's .env"
        )
    secrets = table.keys | keys.named(environment, [*passed_variables, URL_VARIABLE])
    for path, file in task.files.items():
        variable = keys.held_in(file.content, secrets)
        if variable:
            raise ConfigError(
                f"{task.folder / path} holds the value of {variable}: "
                "move the key out of the task, or into a .env file, which no role or step sees"
            )

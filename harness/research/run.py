"""Running a configured search: record the run, connect to models and workers, and start the lanes."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness.agent.agent import Agent
from harness.events.stream import inform, warn
from harness.files import File
from harness.ledger.accounts import RunMode
from harness.ledger.run_settings import RunSettings
from harness.ledger.runs import NewRun, RunRow
from harness.reports.live_panel import live_panel
from harness.research.evaluation.case_generator import GeneratorRunner
from harness.research.evaluation.costly_steps import CostlySteps
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.evaluation.placement import make_local_pipeline, open_evaluator
from harness.research.limits import SearchLimits
from harness.research.prompts.machine import find_machine
from harness.research.prompts.material import TaskMaterial
from harness.research.roles import Roles
from harness.research.search.baseline import BaselineFinder
from harness.research.task.definition import Task
from harness.research.task.run_copy import first_copy, later_copy
from harness.research.task.summary import describe_checkout, describe_editable, name_some
from harness.research.wiring import build_lanes
from harness.routing.connect import connect
from harness.routing.table import RouteTable
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices
from harness.runtime.wait_notices import notices_of_waits
from harness.runtime.workflow import Observer, Outcome, run_workflow
from harness.sandbox.scratch import scratch_folder
from harness.workspace.host import SandboxHost
from harness.workspace.secret_filter import describe_left_out


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """All that a research run needs, loaded and checked. `config.py` makes one."""

    task: Task
    roles: Roles
    table: RouteTable
    mode: RunMode
    budget: int
    limits: SearchLimits
    wait_minutes: float
    """How long a role may be without a working link."""
    sandboxed: bool
    cluster: str | None
    """The address of a Dask scheduler."""
    environment: Mapping[str, str] = field(repr=False)
    """The user's variables, of which a costly step gets those that it names."""
    notices: Notices
    schedule_id: int | None = None
    tick_share: int | None = None
    """For a tick, the budget by which a lack of gain is judged, since its cap may be the schedule's total."""
    resumes: RunRow | None = None
    """The stopped run that this one carries on."""
    heeds_signals: bool = True
    observer: Observer | None = None


async def run_research(config: RunConfig, ledger_folder: Path) -> Outcome[str]:
    """Run a search to its end. The outcome's result is the stopping rule that ended it."""
    pipeline = await make_local_pipeline(
        config.task, ledger_folder, sandboxed=config.sandboxed, cluster=config.cluster
    )
    new_run = NewRun(
        kind="research",
        task=str(config.task.folder),
        budget=config.budget,
        book=config.mode,
        settings=_settings_to_store(config, pipeline).model_dump(),
        schedule_id=config.schedule_id,
        resumes=config.resumes.id if config.resumes else None,
    )
    outcome = await run_workflow(
        ledger_folder,
        new_run,
        partial(_search, config, pipeline),
        end_reason=str,
        copies=_files_to_keep(config),
        heeds_signals=config.heeds_signals,
        observer=config.observer,
    )
    await asyncio.to_thread(pipeline.close)
    await config.notices.flush()
    return outcome


async def _search(config: RunConfig, pipeline: EvaluationPipeline, run: RunContext) -> str:
    task = config.task
    roles = config.roles
    is_rehearsal = config.mode == "rehearsal"
    _announce_start(config, run, pipeline.sandbox.name)
    host = SandboxHost([*task.private, run.ledger.folder], pipeline.sandbox)
    costly_steps = CostlySteps(
        task=task,
        steps={} if is_rehearsal else task.settings.costly,
        local_pipeline=pipeline,
        environment=config.environment,
        run=run,
        notices=config.notices,
    )
    async with (
        live_panel(run.events, run.gate, run.database, run.id, is_rehearsal),
        notices_of_waits(run, config.notices),
        connect(
            run,
            config.table,
            host,
            probed=roles.taking_part,
            optional=roles.others,
            wait_minutes=config.wait_minutes,
        ) as dispatcher,
        open_evaluator(pipeline, config.cluster, run) as evaluator,
        scratch_folder() as history_folder,
    ):
        baseline_finder = BaselineFinder(
            task=task, mode=config.mode, run=run, evaluator=evaluator, sandbox_name=pipeline.sandbox.name
        )
        start = await baseline_finder.establish()
        machine = None if config.cluster else await asyncio.to_thread(find_machine, task, pipeline.toolchain)
        lanes = await build_lanes(
            run=run,
            task=task,
            mode=config.mode,
            roles=roles,
            limits=config.limits,
            stall_budget=config.budget if config.tick_share is None else config.tick_share,
            seconds_used=config.resumes.seconds if config.resumes else 0,
            start=start,
            material=TaskMaterial(task, pipeline.toolchain, start.preflight, machine),
            history_folder=history_folder,
            agent=Agent(run=run, table=config.table, dispatcher=dispatcher, host=host),
            evaluator=evaluator,
            generators=GeneratorRunner(
                toolchain=pipeline.toolchain, sandbox=pipeline.sandbox, slot=evaluator.slot
            ),
            costly_steps=costly_steps,
            notices=config.notices,
        )
        return await lanes.search()


def _announce_start(config: RunConfig, run: RunContext, sandbox_name: str) -> None:
    """Say that the run has begun, and what of the task it leaves out."""
    task = config.task
    headline = "resumed" if config.resumes else "started"
    inform(headline, id=run.id, task=str(task.folder), sandbox=sandbox_name, cluster=config.cluster)
    if task.left_out:
        warn("left out", detail=describe_left_out(task.left_out))
    if task.origin and task.origin.run_outputs:
        inform("left out, as that tool's own output", detail=", ".join(task.origin.run_outputs))
    if task.ignored:
        inform("ignored by git, so for the steps alone", detail=name_some(task.ignored))
    if task.in_place:
        inform("used in place, by the steps alone", detail=name_some(task.in_place))
    if task.settings.bench:
        inform("editable", detail=describe_editable(task))
    if task.settings.bench and not config.resumes and (warning := describe_checkout(task)):
        warn(warning)
    if task.settings.costly and config.mode == "rehearsal":
        inform("costly steps cost real money, so a rehearsal leaves them out")


def _settings_to_store(config: RunConfig, pipeline: EvaluationPipeline) -> RunSettings:
    task = config.task
    earlier = RunSettings.of(config.resumes) if config.resumes else None
    return RunSettings(
        width=config.limits.width,
        patience=config.limits.patience,
        generations=config.limits.generations,
        minutes=config.limits.minutes,
        direction=task.settings.direction,
        sandbox=pipeline.sandbox.name,
        cluster=config.cluster,
        routes=earlier.routes if earlier else str(config.table.source),
        python=_python_to_keep(task, pipeline.toolchain.python),
        scorer=task.scorer,
        format=task.origin.tool if task.origin else "harness",
        options=task.options.model_dump(exclude_defaults=True),
        secrets_left_out=earlier.secrets_left_out if earlier else True,
        wait_minutes=config.wait_minutes,
        checkout=earlier.checkout if earlier else task.checkout,
        self_reported=task.self_reported,
        engineers=list(dict.fromkeys([*(earlier.engineers if earlier else []), *config.roles.engineers])),
        target=task.settings.target,
        answer=task.settings.answer,
    )


def _python_to_keep(task: Task, python: str) -> str | None:
    """The Python that a resume must use, if it came from the user's shell, which the resume may not have."""
    is_from_path = (
        task.settings.bench and not task.settings.python and not Path(python).is_relative_to(task.folder)
    )
    return python if task.chosen_python or is_from_path else None


def _files_to_keep(config: RunConfig) -> dict[str, File]:
    """Return the copies of the task, the contracts and the route table that go in the run's folder.

    A resume adds only what is new, so that a second crash cannot damage what the first left whole.
    """
    task = config.task
    if config.resumes:
        has_same_scorer = RunSettings.of(config.resumes).scorer == task.scorer
        return {} if has_same_scorer else later_copy(task)
    files = first_copy(task)
    for contract in config.roles.taking_part:
        # Every engineer has the one contract, so this is not always the role's name.
        files[f"agents/{contract.source.name}"] = File(contract.text.encode())
    files["routes.toml"] = File(config.table.text.encode())
    return files

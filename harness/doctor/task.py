"""Checks of a research task: its files, its baseline's score, and the cost of a generation."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.contracts.brief import Brief
from harness.doctor.baseline import BaselineChecks
from harness.doctor.check import Check
from harness.doctor.cost import check_generation_cost
from harness.errors import ConfigError
from harness.ledger.candidates import Candidate
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.evaluation.placement import find_local_toolchain
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.material import TaskMaterial
from harness.research.prompts.proposer_briefs import ProposerBriefs
from harness.research.prompts.search_state import SearchState
from harness.research.roles import Roles, idle_roles, load_roles
from harness.research.task.definition import Task
from harness.research.task.summary import describe_checkout, describe_editable, name_some
from harness.routing.table import RouteTable
from harness.sandbox.sandbox import choose_sandbox
from harness.text import both_ends
from harness.workspace.secret_filter import describe_left_out
from harness.workspace.toolchain import Toolchain

if TYPE_CHECKING:
    from harness.doctor.cluster import ClusterFindings

_MAX_ERROR_LENGTH = 1000

_task_check = partial(Check, section="task")


async def check_task(
    task: Task, table: RouteTable, ledger_folder: Path, width: int, cluster: "ClusterFindings | None" = None
) -> list[Check]:
    """Check a task's files, score its baseline, and price a generation of `width` lanes.

    With a `cluster`, the baseline is the one that a worker scored.
    """
    roles = load_roles(task.folder, table, task.has_own_contracts)
    checks = _check_files(task, table, roles)
    try:
        toolchain = find_local_toolchain(task, ledger_folder, has_cluster=cluster is not None)
        baseline = cluster.baseline if cluster else await _score_here(task, toolchain, checks)
    except ConfigError as error:
        detail = both_ends(str(error), _MAX_ERROR_LENGTH)
        return [*checks, _task_check(name="baseline", status="problem", detail=detail)]
    if cluster:
        checks += cluster.task_checks
    if baseline is None:
        return checks
    cost_check = await check_generation_cost(
        table=table,
        roles=roles,
        brief=_first_brief(task, toolchain, baseline),
        ledger_folder=ledger_folder,
        width=width,
    )
    return [*checks, cost_check]


def _check_files(task: Task, table: RouteTable, roles: Roles) -> list[Check]:
    counts = f"{len(task.program):,} editable, {len(task.hidden):,} hidden"
    checks = [_task_check(name="files", status="ok", detail=counts)]
    if task.settings.bench:
        checks += _check_repository(task)
    for warning in idle_roles(task.folder, table, roles, task.has_own_contracts):
        checks.append(_task_check(name="role", status="warning", detail=warning))
    if task.left_out:
        detail = describe_left_out(task.left_out)
        fix = "if one is no secret, name it with --include"
        checks.append(_task_check(name="left out", status="warning", detail=detail, fix=fix))
    if task.origin:
        detail = f"{task.origin.tool}'s, so the score is less protected"
        checks.append(_task_check(name="format", status="warning", detail=detail))
    return checks


def _check_repository(task: Task) -> list[Check]:
    checks = [_task_check(name="editable", status="ok", detail=describe_editable(task))]
    if task.in_place:
        checks.append(_task_check(name="in place", status="ok", detail=name_some(task.in_place)))
    if warning := describe_checkout(task):
        checks.append(_task_check(name="git", status="warning", detail=warning))
    if not task.settings.test:
        detail = "there are none, so only the judges check that the behaviour is kept"
        checks.append(_task_check(name="tests", status="warning", detail=detail, fix="name them with --test"))
    if task.self_reported:
        detail = "the program gives its own score, so it is less protected"
        checks.append(_task_check(name="metric", status="warning", detail=detail))
    return checks


async def _score_here(task: Task, toolchain: Toolchain, checks: list[Check]) -> Measurement:
    """Measure the unchanged program, and add to `checks`. Raises `ConfigError` if no run could start."""
    pipeline = EvaluationPipeline(task, toolchain, await choose_sandbox(toolchain.readable))
    baseline_checks = BaselineChecks(task, pipeline, pipeline.sandbox.name, checks)
    baseline = await baseline_checks.score()
    await baseline_checks.study(baseline)
    return baseline


def _first_brief(task: Task, toolchain: Toolchain, baseline: Measurement) -> Brief:
    """The brief of a run's first proposal, when the baseline is also the parent and the leader."""
    candidate = ScoredCandidate(Candidate("", "", ""), task.program, baseline)
    assignment = Assignment(parent_id="", leader_id="", baseline_id="")
    briefs = ProposerBriefs(TaskMaterial(task, toolchain))
    return briefs.for_proposer(assignment, candidate, candidate, candidate, SearchState())

"""Checks of a Dask cluster: its scheduler, and on each worker what a run would check there."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from distributed import Client

from harness.doctor.baseline import BaselineChecks
from harness.doctor.check import Check, problem_from
from harness.errors import ConfigError
from harness.events.stream import inform
from harness.research.evaluation.cluster.connection import connected, missing_resources, silence_dask_logging
from harness.research.evaluation.cluster.jobs import JobSender, register_task
from harness.research.evaluation.cluster.survey import (
    ListedWorker,
    OneWorker,
    list_workers,
    require_same_release,
    sandbox_of,
)
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Task
from harness.text import counted, format_score

_WORKER_FIX = "mend that on this worker, or stop it"

_scheduler_check = partial(Check, section="cluster", name="scheduler")


@dataclass(frozen=True)
class ClusterFindings:
    """The checks of a cluster and, if a worker could score the task, what the first such worker found."""

    checks: list[Check]
    task_checks: list[Check] = field(default_factory=list)
    baseline: Measurement | None = None


@dataclass(frozen=True)
class _Scored:
    """A worker that has scored the task's own program."""

    check: Check
    baseline: Measurement
    baseline_checks: BaselineChecks


async def check_cluster(address: str, task: Task | None, ledger_folder: Path) -> ClusterFindings:
    """Check the scheduler and each worker. With no task, a worker needs only harness and a sandbox."""
    with silence_dask_logging():
        try:
            async with connected(address) as client:
                return await _check_connected(client, address, task, ledger_folder)
        except ConfigError as error:
            fix = "start one with dask scheduler, and pass the address that it prints"
            return ClusterFindings([problem_from(error, section="cluster", name="scheduler", fix=fix)])


async def _check_connected(
    client: Client, address: str, task: Task | None, ledger_folder: Path
) -> ClusterFindings:
    await require_same_release(client, None)
    workers = await list_workers(client)
    if not workers:
        fix = f"start one with dask worker {address}"
        return ClusterFindings([_scheduler_check(status="problem", detail="it has no worker", fix=fix)])
    machines = counted(len({worker.host for worker in workers}), "machine")
    scheduler = _scheduler_check(
        status="ok", detail=f"{address}; {counted(len(workers), 'worker')} on {machines}"
    )

    checks = await asyncio.gather(*(_check_worker(client, worker, task) for worker in workers))
    by_address = {worker.address: check for worker, check in zip(workers, checks, strict=True)}
    fit = [worker for worker in workers if by_address[worker.address].status == "ok"]
    if task and all(check.status == "absent" for check in checks):
        detail = "no worker has the resources that the task asks for"
        scheduler = _scheduler_check(status="problem", detail=detail, fix=checks[0].fix)
    if not (task and fit):
        return ClusterFindings([scheduler, *checks])

    # A run would stop at a worker that cannot take the task, but here the others are still to be checked.
    lent = register_task(
        client,
        task,
        owner=secrets.token_hex(4),
        ledger_folder=ledger_folder,
        sandboxed=True,
        needs_every_worker=False,
    )
    async with lent as sender:
        results = await _score_on_each(client, sender, fit)
        scored = [result for result in results if isinstance(result, _Scored)]
        if scored:
            await scored[0].baseline_checks.study(scored[0].baseline)
    for worker, result in zip(fit, results, strict=True):
        by_address[worker.address] = _compared(result, scored[0]) if isinstance(result, _Scored) else result
    if not scored:
        return ClusterFindings([scheduler, *by_address.values()])
    return ClusterFindings(
        [scheduler, *by_address.values()], scored[0].baseline_checks.checks, scored[0].baseline
    )


async def _check_worker(client: Client, worker: ListedWorker, task: Task | None) -> Check:
    """Check what can be told without sending the task."""
    check = partial(Check, section="cluster", name=worker.name)
    required = task.settings.resources if task else {}
    if missing := missing_resources(worker.resources, required):
        wanted = " ".join(f"{name}={amount:g}" for name, amount in required.items())
        detail = f"it has too little {', '.join(missing)}, so it gets none of this task's work"
        return check(status="absent", detail=detail, fix=f"start a worker with --resources '{wanted}'")
    try:
        await require_same_release(client, worker)
        sandbox = await sandbox_of(client, worker)
    except ConfigError as error:
        return problem_from(error, section="cluster", name=worker.name, fix=_WORKER_FIX)
    return check(status="ok", detail=f"{counted(worker.threads, 'thread')}; {sandbox}")


async def _score_on_each(
    client: Client, sender: JobSender, workers: Sequence[ListedWorker]
) -> list[_Scored | Check]:
    """Score the task on all the workers at once, but run one benchmark at a time on a machine."""
    turns: defaultdict[str, AbstractAsyncContextManager[None]]
    turns = defaultdict(asyncio.Lock if sender.task.settings.bench else nullcontext)

    async def score(worker: ListedWorker) -> _Scored | Check:
        async with turns[worker.host]:
            inform("checking", worker=worker.name)
            try:
                return await _score_on(OneWorker(client=client, sender=sender, worker=worker), sender.task)
            except ConfigError as error:
                return problem_from(error, section="cluster", name=worker.name, fix=_WORKER_FIX)

    return await asyncio.gather(*map(score, workers))


async def _score_on(steps: OneWorker, task: Task) -> _Scored:
    python, sandbox = await steps.python_and_sandbox()
    baseline_checks = BaselineChecks(task, steps, sandbox, [])
    baseline = await baseline_checks.score()
    worker = steps.worker
    score = format_score(baseline.score or 0)
    detail = f"scores {score}; {counted(worker.threads, 'thread')}; {sandbox}; {python}"
    check = Check(section="cluster", name=worker.name, status="ok", detail=detail)
    return _Scored(check, baseline, baseline_checks)


def _compared(scored: _Scored, first: _Scored) -> Check:
    """A worker's check, as a warning if it found what the first worker did not."""
    known = [check.detail for check in first.baseline_checks.checks]
    warnings = [
        f"{check.name}: {check.detail}"
        for check in scored.baseline_checks.checks
        if check.status == "warning" and check.detail not in known
    ]
    are_exact = scored.baseline.is_exact and first.baseline.is_exact
    if are_exact and scored.baseline.score != first.baseline.score:
        warnings.append(f"{first.check.name} always gives another score")
    if not warnings:
        return scored.check
    detail = "; ".join([scored.check.detail, *warnings])
    return replace(scored.check, status="warning", detail=detail, fix="give the workers the same software")

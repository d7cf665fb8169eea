"""A run's evaluations on a Dask cluster: placing them, and noticing when none can come back."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError as FutureCancelledError
from contextlib import asynccontextmanager
from typing import TypeVar

from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from harness.errors import FailClosedError, HarnessError, UnfitWorkerError
from harness.events.stream import inform, warn
from harness.research.evaluation.cluster.connection import connected, missing_resources
from harness.research.evaluation.cluster.jobs import JobSender, RemoteSteps, Work, register_task
from harness.research.evaluation.cluster.machines import Machines
from harness.research.task.definition import Task
from harness.runtime.context import RunContext
from harness.text import one_line

_POLL_SECONDS = 1
_SCHEDULER_TIMEOUT_SECONDS = 60
_MAX_SECONDS_WITHOUT_WORKER = 3600
_MAX_LOST_MACHINES = 4
"""Under one job. Dask gives up after as many workers."""
_SCHEDULER_LOST = "the cluster's scheduler was lost"
_WORKERS_LOST = "one evaluation outlived several workers"

T = TypeVar("T")


class Cluster(RemoteSteps):
    """Runs a task's steps on a scheduler's workers, and stops the run if the cluster is lost.

    If a worker dies, another gets the same job, with the same seed.
    """

    def __init__(self, *, client: Client, sender: JobSender, run: RunContext) -> None:
        super().__init__(sender)
        self._client = client
        self._run = run
        self._worker_count = 0
        self._machines = Machines(self._task.settings.max_concurrent)
        self._watcher = asyncio.create_task(self._watch())

    def stop_watching(self) -> None:
        self._watcher.cancel()

    async def _do(self, work: Work[T], *, is_timed: bool) -> T:
        """Have a worker do a job, unless the cluster is lost first."""
        evaluation = asyncio.ensure_future(self._place(work, is_timed=is_timed))
        try:
            await asyncio.wait([evaluation, self._watcher], return_when=asyncio.FIRST_COMPLETED)
            if evaluation.done():
                return evaluation.result()
            raise self._watcher.result()
        finally:
            evaluation.cancel()

    async def _place(self, work: Work[T], *, is_timed: bool) -> T:
        """Dask chooses the worker. With `[bench]` we choose the machine, or two timings might share one."""
        if not self._task.settings.bench:
            return await self._send(work, None)
        for _ in range(_MAX_LOST_MACHINES):
            async with self._machines.hold(is_timed=is_timed) as machine:
                sent = asyncio.create_task(self._send(work, machine.host))
                lost = asyncio.create_task(machine.lost.wait())
                try:
                    await asyncio.wait([sent, lost], return_when=asyncio.FIRST_COMPLETED)
                    if sent.done():
                        return sent.result()
                finally:
                    sent.cancel()
                    lost.cancel()
        raise FailClosedError(self._with_resume_hint(_WORKERS_LOST))

    async def _send(self, work: Work[T], host: str | None) -> T:
        try:
            return await self._sender.send(work, host)
        except HarnessError as error:
            raise UnfitWorkerError(self._with_resume_hint(f"{str(error).rstrip('.')}. Mend that")) from error
        except KilledWorker as error:
            raise FailClosedError(self._with_resume_hint(_WORKERS_LOST)) from error
        except Exception as error:
            if self._client.status != "running" or isinstance(error, FutureCancelledError | CommClosedError):
                reason = _SCHEDULER_LOST
            else:
                reason = f"a worker failed: {one_line(repr(error))}"
            raise FailClosedError(self._with_resume_hint(reason)) from error

    def _with_resume_hint(self, reason: str) -> str:
        resume = f"harness resume {self._run.id}"
        return f"{reason}; {resume} carries on, with --cluster for another address or none"

    async def _watch(self) -> HarnessError:
        """Poll the scheduler until no result can be expected from it, and return the reason."""
        last_had_worker = time.monotonic()
        has_warned = False
        while True:
            try:
                async with asyncio.timeout(_SCHEDULER_TIMEOUT_SECONDS):
                    has_worker = await self._has_suitable_worker()
            except OSError:
                return self._stop_run(_SCHEDULER_LOST)
            if has_worker:
                last_had_worker = time.monotonic()
                has_warned = False
            elif self._run.stop.is_set:
                return self._run.stop.causes[0]
            elif time.monotonic() > last_had_worker + _MAX_SECONDS_WITHOUT_WORKER:
                return self._stop_run("the cluster had no worker for an hour")
            elif not has_warned:
                has_warned = True
                warn("waiting for a worker", resources=self._task.settings.resources or None)
            await asyncio.sleep(_POLL_SECONDS)

    def _stop_run(self, reason: str) -> HarnessError:
        """Stop the run at once, so that it pays for no more candidates that cannot be measured."""
        return self._run.stop.set(FailClosedError(self._with_resume_hint(reason)))

    async def _has_suitable_worker(self) -> bool:
        """Look at the cluster, and say whether some worker has the resources that the task asks for."""
        if self._client.status != "running" or not self._client.scheduler:
            raise ConnectionError
        settings = self._task.settings
        listed = -1 if settings.resources or settings.bench else 1  # -1 lists them all
        state = await self._client.scheduler.identity(n_workers=listed)
        self._report_size(workers=state["n_workers"], threads=state["total_threads"])
        threads_by_host: Counter[str] = Counter()
        for worker in state["workers"].values():
            if not missing_resources(worker["resources"], settings.resources):
                threads_by_host[worker["host"]] += worker["nthreads"]
        self._machines.update(threads_by_host)
        return bool(threads_by_host)

    def _report_size(self, *, workers: int, threads: int) -> None:
        if workers < self._worker_count:
            warn("the cluster has lost a worker", workers=workers, threads=threads)
        elif workers > self._worker_count:
            inform("cluster", workers=workers, threads=threads)
        self._worker_count = workers


@asynccontextmanager
async def open_cluster(
    address: str, task: Task, run: RunContext, *, sandboxed: bool
) -> AsyncIterator[Cluster]:
    """Connect to a scheduler and give its workers the task, which is taken back at the end."""
    async with (
        connected(address) as client,
        register_task(
            client, task, owner=run.id, ledger_folder=run.ledger.folder, sandboxed=sandboxed
        ) as sender,
    ):
        cluster = Cluster(client=client, sender=sender, run=run)
        try:
            yield cluster
        finally:
            cluster.stop_watching()

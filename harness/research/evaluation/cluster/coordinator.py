"""Sending evaluations to a Dask scheduler, and noticing when none can come back."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import CancelledError as FutureCancelledError
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from harness.errors import ConfigError, FailClosedError, HarnessError, UnfitWorkerError
from harness.events.stream import inform, warn
from harness.research.evaluation.cluster.connection import CONNECT_SECONDS, close_client, connect_client
from harness.research.evaluation.cluster.worker import Request, TaskPlugin, evaluate, profile, run_tests
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.pipeline import changed_files
from harness.research.task.definition import Program, Task
from harness.runtime.context import RunContext
from harness.text import one_line
from harness.workspace.check_result import SuiteResult

_POLL_SECONDS = 1
_SCHEDULER_TIMEOUT_SECONDS = 60
_MAX_SECONDS_WITHOUT_WORKER = 3600
_SCHEDULER_LOST = "the cluster's scheduler was lost"

T = TypeVar("T")


class Cluster:
    """Measures programs on a scheduler's workers, and stops the run if the cluster is lost."""

    def __init__(self, *, client: Client, plugin_name: str, task: Task, run: RunContext) -> None:
        self._client = client
        self._plugin_name = plugin_name
        self._task = task
        self._run = run
        self._worker_count = 0
        self._watcher = asyncio.create_task(self._watch())

    async def measure(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        """Evaluate a program on a worker. If the worker dies, Dask gives another the same seed."""
        return await self._ask(evaluate, replace(self._request(program), cases=cases, seed=seed))

    async def test(self, program: Program) -> SuiteResult:
        return await self._ask(run_tests, self._request(program))

    async def profile(self, program: Program) -> str:
        return await self._ask(profile, self._request(program))

    def stop_watching(self) -> None:
        self._watcher.cancel()

    def _request(self, program: Program) -> Request:
        return Request(plugin_name=self._plugin_name, changed_files=changed_files(self._task, program))

    async def _ask(self, job: Callable[[Request], T], request: Request) -> T:
        """Have a worker do a job, unless the cluster is lost first."""
        evaluation = asyncio.ensure_future(self._submit(job, request))
        try:
            await asyncio.wait([evaluation, self._watcher], return_when=asyncio.FIRST_COMPLETED)
            if evaluation.done():
                return evaluation.result()
            raise self._watcher.result()
        finally:
            evaluation.cancel()

    async def _submit(self, job: Callable[[Request], T], request: Request) -> T:
        resources = self._task.settings.resources or None
        try:
            result: T = await self._client.submit(job, request, pure=False, resources=resources)
        except HarnessError as error:
            raise UnfitWorkerError(self._with_resume_hint(f"{error}. Mend that")) from error
        except KilledWorker as error:
            raise FailClosedError(
                self._with_resume_hint("one evaluation outlived several workers")
            ) from error
        except Exception as error:
            if self._client.status != "running" or isinstance(error, FutureCancelledError | CommClosedError):
                reason = _SCHEDULER_LOST
            else:
                reason = f"a worker failed: {one_line(repr(error))}"
            raise FailClosedError(self._with_resume_hint(reason)) from error
        return result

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
        """Whether some worker has the resources that the task asks for."""
        if self._client.status != "running" or not self._client.scheduler:
            raise ConnectionError
        required = self._task.settings.resources
        state = await self._client.scheduler.identity(n_workers=-1 if required else 1)  # -1 lists them all
        self._report_size(workers=state["n_workers"], threads=state["total_threads"])
        return any(
            all(worker["resources"].get(name, 0) >= amount for name, amount in required.items())
            for worker in state["workers"].values()
        )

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
    plugin = TaskPlugin(task, ledger_folder=run.ledger.folder, sandboxed=sandboxed, run_id=run.id)
    client = await connect_client(address)
    cluster = Cluster(client=client, plugin_name=plugin.name, task=task, run=run)
    try:
        await _register(client, plugin)
        yield cluster
    finally:
        cluster.stop_watching()
        with suppress(Exception):  # the scheduler may be gone
            async with asyncio.timeout(CONNECT_SECONDS):
                await client.unregister_worker_plugin(plugin.name)
        await close_client(client)


async def _register(client: Client, plugin: TaskPlugin) -> None:
    try:
        await client.register_plugin(plugin)
    except Exception as error:
        raise ConfigError(
            f"the cluster cannot take the task: {one_line(repr(error))}. "
            "Its scheduler and workers need the same Python and harness as this machine"
        ) from error

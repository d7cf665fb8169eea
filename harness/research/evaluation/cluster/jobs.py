"""Sending a task's steps to a Dask scheduler as jobs."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar, cast

from distributed import Client

from harness.errors import ConfigError
from harness.files import Files
from harness.research.evaluation.cluster.connection import CONNECT_SECONDS
from harness.research.evaluation.cluster.contents import (
    Contents,
    find_missing,
    forget,
    in_batches,
    pack,
    store,
)
from harness.research.evaluation.cluster.worker import (
    DISTRIBUTION,
    Job,
    TaskPlugin,
    TaskSteps,
    UploadWanted,
    run_job,
)
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Program, Task, fingerprint
from harness.text import one_line
from harness.workspace.check_result import SuiteResult

_MAX_UPLOADS = 5
"""For one job. The task takes one and the program another, unless other runs crowd them out of the cache."""

T = TypeVar("T")
Work = Callable[[TaskSteps], T]


class JobSender:
    """Sends the jobs of one task, and the contents that the cluster asks for."""

    def __init__(self, client: Client, task: Task, plugin_name: str, task_contents: Contents) -> None:
        self.task = task
        self._client = client
        self._plugin_name = plugin_name
        self._task_contents = task_contents
        self._task_bytes = sum(map(len, task_contents.values()))
        self._uploading = asyncio.Lock()

    async def send(self, work: Work[T], place: str | None = None) -> T:
        """Have any worker do `work`, or one at `place`, which is a host or a worker's address."""
        packed, contents = pack(work)
        job = Job(plugin_name=self._plugin_name, work=packed)
        resources = self.task.settings.resources or None
        for _ in range(_MAX_UPLOADS):
            result = await self._client.submit(run_job, job, pure=False, resources=resources, workers=place)
            if not isinstance(result, UploadWanted):
                return cast(T, result)
            await self._upload(result.hashes, self._task_contents | contents)
        raise ConfigError("the scheduler keeps dropping this task's files for those of other runs")

    async def _upload(self, hashes: Sequence[bytes], contents: Contents) -> None:
        async with self._uploading:  # several workers may have asked for the same
            missing = await self._client.run_on_scheduler(find_missing, hashes)
            for batch in in_batches({digest: contents[digest] for digest in missing}):
                await self._client.run_on_scheduler(store, batch, self._task_bytes)


class RemoteSteps(ABC):
    """A task's steps on a cluster. A subclass decides which worker gets each, and what a failure means."""

    def __init__(self, sender: JobSender) -> None:
        self._sender = sender
        self._task = sender.task

    async def measure_in_turn(
        self, programs: Sequence[Program], cases: Sequence[str], seed: int
    ) -> list[Measurement]:
        changes = [self._task.changed_files(program) for program in programs]
        work = partial(TaskSteps.measure_in_turn, programs=changes, cases=cases, seed=seed)
        return await self._do(work, is_timed=True)

    async def build(self, program: Program, cases: Sequence[str], seed: int) -> tuple[Measurement, Files]:
        work = partial(TaskSteps.build, program=self._task.changed_files(program), cases=cases, seed=seed)
        return await self._do(work, is_timed=False)

    async def test(self, program: Program, original: SuiteResult | None = None) -> SuiteResult:
        work = partial(TaskSteps.test, program=self._task.changed_files(program), original=original)
        return await self._do(work, is_timed=False)

    async def profile(self, program: Program) -> str:
        return await self._do(
            partial(TaskSteps.profile, program=self._task.changed_files(program)), is_timed=True
        )

    @abstractmethod
    async def _do(self, work: Work[T], *, is_timed: bool) -> T:
        """Have a worker do `work`. With `is_timed`, a benchmark in it must not be disturbed."""


@asynccontextmanager
async def register_task(
    client: Client,
    task: Task,
    *,
    owner: str,
    ledger_folder: Path,
    sandboxed: bool,
    needs_every_worker: bool = True,
) -> AsyncIterator[JobSender]:
    """Give a scheduler's workers the task, which is taken back at the end.

    `owner` is a run's id. With `needs_every_worker`, a worker that cannot take the task is an error.
    """
    packed, contents = pack(replace(task))  # a copy has none of the properties that are cached
    settings = f"{task.settings.model_dump_json()}{sandboxed}{version(DISTRIBUTION)}"
    plugin = TaskPlugin(
        # With the owner, so that one run's end takes nothing from another.
        name=f"harness-{owner}-{fingerprint(task.files, settings)}",
        task=packed,
        hidden=[file.sha256 for file in task.hidden.values()],
        ledger_folder=ledger_folder,
        sandboxed=sandboxed,
    )
    try:
        with nullcontext() if needs_every_worker else suppress(ConfigError):
            await _register(client, plugin)
        yield JobSender(client, task, plugin.name, contents)
    finally:
        with suppress(Exception):  # the scheduler may be gone
            async with asyncio.timeout(CONNECT_SECONDS):
                await client.run_on_scheduler(forget, plugin.hidden)
                await client.unregister_worker_plugin(plugin.name)


async def _register(client: Client, plugin: TaskPlugin) -> None:
    try:
        await client.register_plugin(plugin)
    except Exception as error:
        raise ConfigError(
            f"the cluster cannot take the task: {one_line(repr(error))}. Its scheduler and workers need the "
            "same Python and harness as this machine: harness doctor --cluster says which does not"
        ) from error

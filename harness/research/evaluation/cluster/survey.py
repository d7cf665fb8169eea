"""Looking at each worker of a cluster by itself, for `harness doctor`."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar

from distributed import Client

from harness.errors import ConfigError
from harness.research.evaluation.cluster.jobs import JobSender, RemoteSteps, Work
from harness.research.evaluation.cluster.worker import DISTRIBUTION, TaskSteps, find_sandbox, require_release
from harness.text import one_line

_POLL_SECONDS = 1
_ANSWER_SECONDS = 60

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ListedWorker:
    """A worker, as the scheduler describes it."""

    address: str
    name: str
    host: str
    threads: int
    resources: Mapping[str, float]


async def list_workers(client: Client) -> list[ListedWorker]:
    workers = [
        ListedWorker(
            address=address,
            name=str(worker["name"]),
            host=worker["host"],
            threads=worker["nthreads"],
            resources=worker["resources"],
        )
        for address, worker in (await _identity(client))["workers"].items()
    ]
    return sorted(workers, key=lambda worker: worker.name)


async def require_same_release(client: Client, worker: ListedWorker | None) -> None:
    """Raise `ConfigError` unless a worker, or with None the scheduler, has this release of harness."""
    # `version` is the standard library's, so it can be sent where harness is not installed.
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            if worker is None:
                release = await client.run_on_scheduler(version, DISTRIBUTION)
            else:
                release = (await client.run(version, DISTRIBUTION, workers=[worker.address]))[worker.address]
    except PackageNotFoundError as error:
        raise ConfigError("its Python has no harness", "install it there, with the cluster extra") from error
    except Exception as error:
        raise _no_answer(error) from error
    require_release(release, wanted=version(DISTRIBUTION))


async def sandbox_of(client: Client, worker: ListedWorker) -> str:
    """The name of a worker's sandbox. Raises `ConfigError` if none works there."""
    found = client.submit(find_sandbox, pure=False, workers=worker.address)
    return str(await _while_it_lasts(client, worker, found))


class OneWorker(RemoteSteps):
    """Runs a task's steps on one worker. Every failure of that worker is a `ConfigError`."""

    def __init__(self, *, client: Client, sender: JobSender, worker: ListedWorker) -> None:
        super().__init__(sender)
        self._client = client
        self.worker = worker

    async def python_and_sandbox(self) -> tuple[str, str]:
        """Set the task up there, and say which Python and sandbox its steps get."""
        return await self._do(TaskSteps.python_and_sandbox, is_timed=False)

    async def _do(self, work: Work[T], *, is_timed: bool) -> T:
        return await _while_it_lasts(self._client, self.worker, self._sender.send(work, self.worker.address))


async def _while_it_lasts(client: Client, worker: ListedWorker, job: Awaitable[T]) -> T:
    """Wait for a job that only this worker may do. Dask would wait for ever if the worker left."""
    result = asyncio.ensure_future(job)
    try:
        while not (await asyncio.wait([result], timeout=_POLL_SECONDS))[0]:
            if worker.address not in (await _identity(client))["workers"]:
                raise ConfigError("it left the cluster during the check", "see its log for the cause")
        return result.result()
    except ConfigError as error:
        raise ConfigError(error.problem.removeprefix(f"the worker {worker.name}: "), error.fix) from error
    except Exception as error:
        raise _no_answer(error) from error
    finally:
        result.cancel()


async def _identity(client: Client) -> Mapping[str, Any]:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            if not client.scheduler:
                raise ConnectionError
            state: Mapping[str, Any] = await client.scheduler.identity(n_workers=-1)
    except OSError as error:
        raise ConfigError("the scheduler was lost", "start it again, with its workers") from error
    return state


def _no_answer(error: Exception) -> ConfigError:
    return ConfigError(f"it gave no answer: {one_line(repr(error))}", "see its log for the cause")

"""Sending evaluations to a scheduler, and noticing when none can come back."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import CancelledError as FutureCancelledError
from contextlib import asynccontextmanager, contextmanager, suppress

from distributed import Client, KilledWorker, Security
from distributed.comm.core import CommClosedError

from harness.errors import ConfigError, FailClosedError, HarnessError, UnfitWorkerError
from harness.events.stream import inform, warn
from harness.research.evaluation.cluster.worker import Order, Snapshot, evaluate
from harness.research.evaluation.measurement import Measurement
from harness.research.task.model import Program, Task
from harness.runtime.context import RunContext
from harness.text import one_line

_CONNECT_SECONDS = 10
_CHECK_SECONDS = 1
_SILENT_SECONDS = 60
_NO_WORKER_SECONDS = 3600
_TLS = "DASK_DISTRIBUTED__COMM__TLS__"
_SCHEDULER_LOST = "the cluster's scheduler was lost"


class Cluster:
    def __init__(self, client: Client, snapshot: str, task: Task, run: RunContext) -> None:
        self._client = client
        self._snapshot = snapshot
        self._task = task
        self._run = run
        self._workers = 0
        self.lost = asyncio.create_task(self._watch())

    async def measure(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        """Dask gives a dead worker's evaluation to another, on the same seed."""
        changed = {path: file for path, file in program.items() if file != self._task.public.get(path)}
        asking = asyncio.ensure_future(self._ask(Order(self._snapshot, changed, cases, seed)))
        try:
            await asyncio.wait([asking, self.lost], return_when=asyncio.FIRST_COMPLETED)
            if asking.done():
                return asking.result()
            raise self.lost.result()
        finally:
            asking.cancel()

    async def _ask(self, order: Order) -> Measurement:
        try:
            resources = self._task.settings.resources or None
            found: Measurement = await self._client.submit(evaluate, order, pure=False, resources=resources)
            return found
        except HarnessError as error:
            raise self._stop(f"{error}. Mend that", UnfitWorkerError) from error
        except KilledWorker as error:
            raise self._stop("one evaluation outlived several workers") from error
        except Exception as error:
            if self._client.status != "running" or isinstance(error, FutureCancelledError | CommClosedError):
                raise self._stop(_SCHEDULER_LOST) from error
            raise self._stop(f"a worker failed: {one_line(repr(error))}") from error

    def _stop(self, reason: str, kind: type[FailClosedError] = FailClosedError) -> FailClosedError:
        resume = f"harness resume {self._run.id}"
        return kind(f"{reason}; {resume} carries on, with --cluster for another address or none")

    async def _watch(self) -> HarnessError:
        """Gives the reason to wait no longer. The run stops at once, so that no more is bought."""
        last_worker = time.monotonic()
        told = False
        while True:
            try:
                async with asyncio.timeout(_SILENT_SECONDS):
                    has_worker = await self._has_a_fitting_worker()
            except OSError:
                return self._run.stop.set(self._stop(_SCHEDULER_LOST))
            if has_worker:
                last_worker = time.monotonic()
                told = False
            elif self._run.stop.causes:
                return self._run.stop.causes[0]
            elif time.monotonic() > last_worker + _NO_WORKER_SECONDS:
                return self._run.stop.set(self._stop("the cluster had no worker for an hour"))
            elif not told:
                told = True
                warn("waiting for a worker", resources=self._task.settings.resources or None)
            await asyncio.sleep(_CHECK_SECONDS)

    async def _has_a_fitting_worker(self) -> bool:
        if self._client.status != "running" or not self._client.scheduler:
            raise ConnectionError
        wanted = self._task.settings.resources
        state = await self._client.scheduler.identity(n_workers=-1 if wanted else 1)
        size = {"workers": state["n_workers"], "threads": state["total_threads"]}
        if state["n_workers"] < self._workers:
            warn("the cluster has lost a worker", **size)
        elif state["n_workers"] > self._workers:
            inform("cluster", **size)
        self._workers = state["n_workers"]
        workers = state["workers"].values()
        return any(all(w["resources"].get(name, 0) >= n for name, n in wanted.items()) for w in workers)


@contextmanager
def dask_quietened() -> Iterator[None]:
    """We say what went wrong, with no traceback."""
    level = (logger := logging.getLogger("distributed")).level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@asynccontextmanager
async def open_cluster(address: str, task: Task, sandboxed: bool, run: RunContext) -> AsyncIterator[Cluster]:
    """TLS settings come from Dask's own configuration."""
    snapshot = Snapshot(task, run.ledger.folder, sandboxed, run.id)
    client = await _connect(address)
    cluster = Cluster(client, snapshot.name, task, run)
    try:
        try:
            await client.register_plugin(snapshot)
        except Exception as error:
            raise ConfigError(
                f"the cluster cannot take the task: {one_line(repr(error))}. "
                "Its scheduler and workers need the same Python and harness as this machine"
            ) from error
        yield cluster
    finally:
        cluster.lost.cancel()
        with suppress(Exception):  # the scheduler may be gone
            async with asyncio.timeout(_CONNECT_SECONDS):
                await client.unregister_worker_plugin(snapshot.name)
        await _close(client)


async def _connect(address: str) -> Client:
    if address.startswith("tls://") and not Security().get_tls_config_for_role("client")["cert"]:
        raise ConfigError(f"a tls:// cluster needs {_TLS}CA_FILE, {_TLS}CLIENT__CERT and {_TLS}CLIENT__KEY")
    client = Client(address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS)
    try:
        # Its own timeout does not cover a port that accepts and then says nothing.
        async with asyncio.timeout(2 * _CONNECT_SECONDS):
            await client
    except Exception as error:
        await _close(client)
        cause = error.__cause__ or error
        said = one_line(re.sub(r"^in <.*?>: ", "", str(cause))) if isinstance(cause, OSError) else ""
        if re.search("reset|closed", said) and not address.startswith("tls://"):
            said += "; if it uses TLS, write tls://"
        raise ConfigError(
            f"cannot reach a Dask scheduler at {address}: "
            f"{said or 'what answers there is none; it may be a dashboard or a worker'}"
        ) from error
    return client


async def _close(client: Client) -> None:
    with suppress(Exception):
        async with asyncio.timeout(_CONNECT_SECONDS):
            await client.close()

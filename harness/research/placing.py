"""Where a run's evaluations go: this machine, or a cluster."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from harness.bounds import MAX_WIDTH
from harness.errors import ConfigError
from harness.ledger.journal import Journal
from harness.process.sandbox import NO_SANDBOX, choose_sandbox
from harness.research.evaluation import Evaluator
from harness.research.steps import Steps
from harness.research.task import Task
from harness.research.task_file import SandboxExtras
from harness.research.toolchain import find_toolchain
from harness.spend.gate import Gate


async def steps_here(task: Task, ledger: Path, sandboxed: bool, cluster: str | None) -> Steps:
    """With a cluster these serve only costly steps and agents, so what workers alone have is not missed."""
    if cluster is not None and not find_spec("distributed"):
        raise ConfigError(
            f'--cluster needs Dask: {sys.executable} -m pip install "dask[distributed]", '
            "or in a clone, make install-cluster"
        )
    try:
        toolchain = find_toolchain(task, ledger)
    except ConfigError:
        if cluster is None or task.settings.costly:
            raise
        plain = task.settings.model_copy(update={"python": None, "sandbox": SandboxExtras()})
        toolchain = find_toolchain(replace(task, settings=plain), ledger)
    return Steps(task, toolchain, await choose_sandbox(toolchain.readable) if sandboxed else NO_SANDBOX)


@asynccontextmanager
async def open_evaluator(
    here: Steps, cluster: str | None, journal: Journal, gate: Gate
) -> AsyncIterator[Evaluator]:
    if cluster is None:
        yield Evaluator(here.task, here.measure, journal)
        return
    from harness.research.cluster.coordinator import open_cluster  # late, since Dask is an extra

    async with open_cluster(cluster, here.task, here.sandbox is not NO_SANDBOX, gate) as workers:
        yield Evaluator(here.task, workers.measure, journal, at_once=MAX_WIDTH)

"""Where a run's evaluations go: this machine, or a cluster."""

import re
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from harness.errors import ConfigError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.limits import MAX_WIDTH
from harness.research.task.file import SandboxExtras
from harness.research.task.model import Task
from harness.research.task.toolchain import find_toolchain
from harness.runtime.context import RunContext
from harness.sandbox.sandbox import NO_SANDBOX, choose_sandbox


async def steps_here(task: Task, ledger: Path, sandboxed: bool, cluster: str | None) -> EvaluationPipeline:
    """With a cluster these serve only costly steps and agents, so what workers alone have is not missed."""
    try:
        toolchain = find_toolchain(task, ledger)
    except ConfigError:
        if cluster is None or task.settings.costly:
            raise
        plain = task.settings.model_copy(update={"python": None, "sandbox": SandboxExtras()})
        toolchain = find_toolchain(replace(task, settings=plain), ledger)
    return EvaluationPipeline(
        task, toolchain, await choose_sandbox(toolchain.readable) if sandboxed else NO_SANDBOX
    )


@asynccontextmanager
async def open_evaluator(
    here: EvaluationPipeline, cluster: str | None, run: RunContext
) -> AsyncIterator[Evaluator]:
    if cluster is None:
        yield Evaluator(here.task, here.measure, run.journal, None, run.stop.check_not_interrupted)
        return
    from harness.research.evaluation.cluster.coordinator import (  # Dask is an extra
        dask_quietened,
        open_cluster,
    )

    with dask_quietened():
        async with open_cluster(cluster, here.task, here.sandbox is not NO_SANDBOX, run) as workers:
            yield Evaluator(
                here.task, workers.measure, run.journal, MAX_WIDTH, run.stop.check_not_interrupted
            )


def cluster_named(typed: str | None) -> str | None:
    """Checked now, before there is a run or a schedule that would fail on it."""
    if typed is None or typed == "none":
        return None
    found = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", typed)
    if not found or int(found[1]) > 65535:
        raise ConfigError(f"--cluster: {typed!r} is not a scheduler's address, such as tcp://127.0.0.1:8786")
    if not find_spec("distributed"):
        raise ConfigError(
            f'--cluster needs Dask: {shlex.quote(sys.executable)} -m pip install "dask[distributed]", '
            "or in a clone, make install-cluster"
        )
    return typed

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
from harness.research.task.definition import Task
from harness.research.task.file import SandboxExtras
from harness.research.task.toolchain import find_toolchain
from harness.runtime.context import RunContext
from harness.sandbox.sandbox import NO_SANDBOX, choose_sandbox
from harness.workspace.toolchain import Toolchain

_SCHEDULER_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\w:.%]+\]):(?P<port>\d{1,5})")
_MAX_PORT = 65535


def find_local_toolchain(task: Task, ledger_folder: Path, *, has_cluster: bool) -> Toolchain:
    """Find the task's toolchain on this machine.

    With a cluster, this machine serves only costly steps and agents. So unless there are costly steps, it
    may lack a Python or a path that the task names.
    """
    try:
        return find_toolchain(task, ledger_folder)
    except ConfigError:
        if not has_cluster or task.settings.costly:
            raise
        plain_settings = task.settings.model_copy(update={"python": None, "sandbox": SandboxExtras()})
        return find_toolchain(replace(task, settings=plain_settings), ledger_folder)


async def make_local_pipeline(
    task: Task, ledger_folder: Path, *, sandboxed: bool, cluster: str | None
) -> EvaluationPipeline:
    """Find the task's toolchain and a sandbox on this machine."""
    toolchain = find_local_toolchain(task, ledger_folder, has_cluster=cluster is not None)
    sandbox = await choose_sandbox(toolchain.readable) if sandboxed else NO_SANDBOX
    return EvaluationPipeline(task, toolchain, sandbox)


@asynccontextmanager
async def open_evaluator(
    local_pipeline: EvaluationPipeline, cluster_address: str | None, run: RunContext
) -> AsyncIterator[Evaluator]:
    """Give the run's evaluator, which measures on the cluster if there is one."""
    task = local_pipeline.task
    if cluster_address is None:
        yield Evaluator(task, local_pipeline, run)
        return

    # Imported late, since Dask is an optional extra.
    from harness.research.evaluation.cluster.connection import silence_dask_logging
    from harness.research.evaluation.cluster.coordinator import open_cluster

    sandboxed = local_pipeline.sandbox is not NO_SANDBOX
    with silence_dask_logging():
        async with open_cluster(cluster_address, task, run, sandboxed=sandboxed) as cluster:
            yield Evaluator(task, cluster, run, is_on_cluster=True)


def parse_cluster_option(option: str | None) -> str | None:
    """Return the scheduler's address that `--cluster` gives, or None for no cluster.

    It is checked now, before there is a run or a schedule that would fail on it.
    """
    if option is None or option == "none":
        return None
    address = _SCHEDULER_ADDRESS.fullmatch(option)
    if not address or int(address["port"]) > _MAX_PORT:
        raise ConfigError(f"--cluster: {option!r} is not a scheduler's address, such as tcp://127.0.0.1:8786")
    if not find_spec("distributed"):
        raise ConfigError(
            f'--cluster needs Dask: {shlex.quote(sys.executable)} -m pip install "dask[distributed]", '
            "or in a clone, make install-cluster"
        )
    return option

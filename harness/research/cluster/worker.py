"""What runs on a worker: the task's snapshot, and its steps in the same sandbox as anywhere else."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from threading import Lock

from distributed import WorkerPlugin, get_worker

from harness.errors import ConfigError
from harness.process.sandbox import NO_SANDBOX, choose_sandbox
from harness.process.scratch import remove_abandoned
from harness.research.measurement import Measurement
from harness.research.steps import Steps
from harness.research.task import Program, Task, fingerprint
from harness.research.toolchain import find_toolchain

_preparing = Lock()


class Snapshot(WorkerPlugin):
    """The scheduler sends it once to each worker, and to those that join later."""

    idempotent = True

    def __init__(self, task: Task, ledger: Path, sandboxed: bool, owner: str) -> None:
        """`owner` is the run, so that one run's end takes nothing from another."""
        self._task, self._ledger, self._sandboxed = task, ledger, sandboxed
        self._release = version("falsify-harness")
        self._steps: Steps | None = None
        self._has_scored = False
        terms = f"{task.settings.model_dump_json()}{sandboxed}{self._release}"
        self.name = f"harness-{owner}-{fingerprint({**task.public, **task.hidden}, terms)}"

    def measure(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        """A failure counts against a candidate only once something has passed on this worker."""
        steps = self._prepared()
        found = asyncio.run(steps.measure(program, cases, seed))
        if found.outcome != "valid" and not self._has_scored:
            control = asyncio.run(steps.measure({}, [], seed)) if program or cases else found
            if control.outcome != "valid":
                raise ConfigError(f"the task's own program has no valid score there: {control.feedback}")
        self._has_scored = True
        return found

    def _prepared(self) -> Steps:
        """Not in `setup`, where an error would reach nobody if the worker joined late."""
        if (own := version("falsify-harness")) != self._release:
            raise ConfigError(f"it has harness {own}, and this run has {self._release}")
        with _preparing:
            if self._steps is None:
                remove_abandoned()
                toolchain = find_toolchain(self._task, self._ledger)
                sandbox = asyncio.run(choose_sandbox(toolchain.readable)) if self._sandboxed else NO_SANDBOX
                self._steps = Steps(self._task, toolchain, sandbox)
            return self._steps


@dataclass(frozen=True)
class Order:
    """One object, since Dask looks for its own keys in lists and dictionaries."""

    snapshot: str
    changed: Program
    """The files that differ from the snapshot's."""
    cases: Sequence[str]
    seed: int


def evaluate(order: Order) -> Measurement:
    worker = get_worker()
    try:
        if not isinstance(found := worker.plugins.get(order.snapshot), Snapshot):
            raise ConfigError("it could not load the task: install the same harness there")
        return found.measure(order.changed, order.cases, order.seed)
    except ConfigError as error:
        raise ConfigError(f"the worker {worker.name}: {error}") from None

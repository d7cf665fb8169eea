"""What runs on a worker: the task's snapshot, and its steps in the same sandbox as anywhere else."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from threading import Lock

from distributed import WorkerPlugin, get_worker

from harness.errors import ConfigError
from harness.research.evaluation.measurement import Measurement, Worker
from harness.research.evaluation.pipeline import EvaluationPipeline, fresh_seed
from harness.research.task.model import Program, Task, fingerprint
from harness.research.task.toolchain import find_toolchain
from harness.sandbox.sandbox import NO_SANDBOX, choose_sandbox
from harness.sandbox.scratch import remove_abandoned

_preparing = Lock()


class Snapshot(WorkerPlugin):
    """The scheduler sends it once to each worker, and to those that join later."""

    idempotent = True

    def __init__(self, task: Task, ledger: Path, sandboxed: bool, owner: str) -> None:
        """`owner` is the run, so that one run's end takes nothing from another."""
        self._task = task
        self._ledger = ledger
        self._sandboxed = sandboxed
        self._release = version("falsify-harness")
        self._steps: EvaluationPipeline | None = None
        terms = f"{task.settings.model_dump_json()}{sandboxed}{self._release}"
        self.name = f"harness-{owner}-{fingerprint(task.files, terms)}"

    def measure(self, order: "Order", worker: str) -> Measurement:
        """A failure counts only if the task's own program passes here, since it may be the worker's."""
        steps = self._prepared()
        found = asyncio.run(steps.measure(order.changed, order.cases, order.seed))
        if found.outcome != "valid":
            _require_own_program_to_pass(steps)
        return found.model_copy(update={"worker": Worker(name=worker, sandbox=steps.sandbox.name)})

    def _prepared(self) -> EvaluationPipeline:
        """Not in `setup`, where an error would reach nobody if the worker joined late."""
        if (own := version("falsify-harness")) != self._release:
            raise ConfigError(f"it has harness {own}, and this run has {self._release}")
        with _preparing:
            if self._steps is None:
                remove_abandoned()
                toolchain = find_toolchain(self._task, self._ledger)
                sandbox = asyncio.run(choose_sandbox(toolchain.readable)) if self._sandboxed else NO_SANDBOX
                self._steps = EvaluationPipeline(self._task, toolchain, sandbox)
            return self._steps


def _require_own_program_to_pass(steps: EvaluationPipeline) -> None:
    """On a second seed too, so that a program that fails now and then does not stop the run."""
    for _ in range(2):
        if (control := asyncio.run(steps.measure({}, [], fresh_seed()))).outcome == "valid":
            return
    raise ConfigError(f"the task's own program has no valid score there: {control.feedback}")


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
        return found.measure(order, str(worker.name))
    except ConfigError as error:
        raise ConfigError(f"the worker {worker.name}: {error}") from None

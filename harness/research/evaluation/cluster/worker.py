"""The code that runs on a Dask worker. It evaluates programs in the same sandbox as anywhere else."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from threading import Lock

from distributed import Worker, WorkerPlugin, get_worker

from harness.errors import ConfigError
from harness.research.evaluation.measurement import Measurement, WorkerInfo
from harness.research.evaluation.pipeline import EvaluationPipeline, fresh_seed
from harness.research.task.definition import Program, Task, fingerprint
from harness.research.task.toolchain import find_toolchain
from harness.sandbox.sandbox import NO_SANDBOX, choose_sandbox
from harness.sandbox.scratch import remove_abandoned
from harness.workspace.check_result import SuiteResult

_DISTRIBUTION = "falsify-harness"
_CONTROL_SEEDS = 2
"""More than one, so that a program that fails now and then does not stop the run."""

_pipeline_lock = Lock()


@dataclass(frozen=True, kw_only=True)
class Request:
    """One job for a worker. It is one object, since Dask looks for its own keys in lists and dicts."""

    plugin_name: str
    changed_files: Program
    """The files that differ from the task's own."""
    cases: Sequence[str] = ()
    seed: int = 0


class TaskPlugin(WorkerPlugin):
    """A task, with all its files. The scheduler sends it once to each worker, and to any that join later."""

    idempotent = True

    def __init__(self, task: Task, *, ledger_folder: Path, sandboxed: bool, run_id: str) -> None:
        self._task = task
        self._ledger_folder = ledger_folder
        self._sandboxed = sandboxed
        self._release = version(_DISTRIBUTION)
        self._pipeline: EvaluationPipeline | None = None
        settings = f"{task.settings.model_dump_json()}{sandboxed}{self._release}"
        # With the run's id, so that one run's end takes nothing from another.
        self.name = f"harness-{run_id}-{fingerprint(task.files, settings)}"

    async def teardown(self, worker: Worker) -> None:
        if self._pipeline:
            await asyncio.to_thread(self._pipeline.close)

    def get_pipeline(self) -> EvaluationPipeline:
        """Make the pipeline on first use. In `setup`, a late worker's error would reach nobody."""
        with _pipeline_lock:
            if self._pipeline is None:
                worker_release = version(_DISTRIBUTION)
                if worker_release != self._release:
                    raise ConfigError(f"it has harness {worker_release}, and this run has {self._release}")
                if missing := [path for path in self._task.in_place.values() if not path.exists()]:
                    raise ConfigError(f"it has no {missing[0]}, which is too large to send")
                remove_abandoned()
                toolchain = find_toolchain(self._task, self._ledger_folder)
                sandbox = asyncio.run(choose_sandbox(toolchain.readable)) if self._sandboxed else NO_SANDBOX
                self._pipeline = EvaluationPipeline(self._task, toolchain, sandbox)
            return self._pipeline


def evaluate(request: Request) -> Measurement:
    """Run one evaluation on the current worker.

    A failure may be the worker's, so it counts only if the task's own program passes here.
    """
    with _pipeline_for(request) as pipeline:
        measurement = asyncio.run(pipeline.measure(request.changed_files, request.cases, request.seed))
        if measurement.outcome != "valid":
            _require_own_program_to_pass(pipeline)
    worker = WorkerInfo(name=str(get_worker().name), sandbox=pipeline.sandbox.name)
    return measurement.model_copy(update={"worker": worker})


def run_tests(request: Request) -> SuiteResult:
    with _pipeline_for(request) as pipeline:
        return asyncio.run(pipeline.test(request.changed_files))


def profile(request: Request) -> str:
    with _pipeline_for(request) as pipeline:
        return asyncio.run(pipeline.profile(request.changed_files))


@contextmanager
def _pipeline_for(request: Request) -> Iterator[EvaluationPipeline]:
    """Give the current worker's pipeline, and name the worker in any `ConfigError`."""
    worker = get_worker()
    try:
        plugin = worker.plugins.get(request.plugin_name)
        if not isinstance(plugin, TaskPlugin):
            raise ConfigError("it could not load the task: install the same harness there")
        yield plugin.get_pipeline()
    except ConfigError as error:
        raise ConfigError(f"the worker {worker.name}: {error}") from None


def _require_own_program_to_pass(pipeline: EvaluationPipeline) -> None:
    for _ in range(_CONTROL_SEEDS):
        control = asyncio.run(pipeline.measure({}, [], fresh_seed()))
        if control.outcome == "valid":
            return
    raise ConfigError(f"the task's own program has no valid score there: {control.feedback}")

"""The code that runs on a Dask worker. It evaluates programs in the same sandbox as anywhere else."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from threading import Lock

from distributed import Worker, WorkerPlugin, get_worker

from harness.errors import ConfigError
from harness.files import Files
from harness.ledger.outputs import with_output
from harness.research.evaluation.cluster.contents import MissingContentsError, PackedObject, forget, unpack
from harness.research.evaluation.invalid_start import require_usable_tests, require_valid_start
from harness.research.evaluation.measurement import Measurement, WorkerInfo
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.evaluation.seeds import fresh_seed
from harness.research.evaluation.user_tests import can_judge_by
from harness.research.task.chosen_python import chosen_python
from harness.research.task.definition import Program, Task
from harness.research.task.toolchain import find_toolchain
from harness.sandbox.readable_paths import installed_software
from harness.sandbox.sandbox import NO_SANDBOX, choose_sandbox
from harness.sandbox.scratch import remove_abandoned
from harness.workspace.check_result import SuiteResult

DISTRIBUTION = "falsify-harness"
_CONTROL_TRIES = 2
"""More than one, so that a program that fails now and then does not stop the run."""
_SHOWN_OUTPUT_CHARACTERS = 500

_setup_lock = Lock()


@dataclass(kw_only=True)
class TaskSteps:
    """A task's steps on this worker. A failure may be the worker's, so it is checked before it counts."""

    pipeline: EvaluationPipeline
    has_passed_tests: bool = False
    """Whether the task's own program has done as well in its tests here as it did at the start."""

    def measure_in_turn(
        self, programs: Sequence[Program], cases: Sequence[str], seed: int
    ) -> list[Measurement]:
        measurements = asyncio.run(self.pipeline.measure_in_turn(programs, cases, seed))
        return [self._checked_and_labelled(measurement) for measurement in measurements]

    def build(self, program: Program, cases: Sequence[str], seed: int) -> tuple[Measurement, Files]:
        measurement, output = asyncio.run(self.pipeline.build(program, cases, seed))
        return self._checked_and_labelled(measurement), output

    def test(self, program: Program, original: SuiteResult | None) -> SuiteResult:
        """Run the tests. `original` is the result that the task's own program had at the start."""
        result = asyncio.run(self.pipeline.test(program))
        if original and result.regression_from(original) and not self.has_passed_tests:
            self._require_own_program_to_pass(original)
        if not (original or program or can_judge_by(result)):
            # Refused here, where the advice can name this worker's Python and sandbox.
            second_try = asyncio.run(self.pipeline.test(program))
            require_usable_tests(self.pipeline.task, second_try, self.pipeline.sandbox.name)
        return result

    def profile(self, program: Program) -> str:
        return asyncio.run(self.pipeline.profile(program))

    def python_and_sandbox(self) -> tuple[str, str]:
        return self.pipeline.toolchain.python, self.pipeline.sandbox.name

    def _checked_and_labelled(self, measurement: Measurement) -> Measurement:
        """Add this worker's name to a measurement, once any failure is known not to be the worker's."""
        if measurement.outcome != "valid":
            self._require_own_program_to_score()
        worker = WorkerInfo(name=str(get_worker().name), sandbox=self.pipeline.sandbox.name)
        return measurement.model_copy(update={"worker": worker})

    def _require_own_program_to_score(self) -> None:
        own_output = with_output({}, self.pipeline.task.own_output)
        for _ in range(_CONTROL_TRIES):
            control = asyncio.run(self.pipeline.measure(own_output, [], fresh_seed()))
            if control.outcome == "valid":
                return
        require_valid_start(self.pipeline.task, control, self.pipeline.sandbox.name, where=" there")

    def _require_own_program_to_pass(self, original: SuiteResult) -> None:
        for _ in range(_CONTROL_TRIES):
            control = asyncio.run(self.pipeline.test({}))
            regression = control.regression_from(original)
            if not regression:
                self.has_passed_tests = True
                return
        output = control.output[-_SHOWN_OUTPUT_CHARACTERS:].strip()
        raise ConfigError(f"the task's own program fails its tests there: {regression}\n{output}")


class TaskPlugin(WorkerPlugin):
    """A task, less the contents of its files. The scheduler gives it to each worker, whenever that joins."""

    idempotent = True

    def __init__(
        self, *, name: str, task: PackedObject, hidden: Sequence[bytes], ledger_folder: Path, sandboxed: bool
    ) -> None:
        """`hidden` are the hashes of the contents that must not outlast the run."""
        self.name = name
        self.hidden = hidden
        self._task = task
        self._ledger_folder = ledger_folder
        self._sandboxed = sandboxed
        self._release = version(DISTRIBUTION)
        self._steps: TaskSteps | None = None

    def setup(self, worker: Worker) -> None:
        """Turn off Dask's sampling profiler, which can deadlock Python 3.11 and runs beside timed steps."""
        # Removed as well as stopped, since a worker that joins late starts its callbacks after this.
        if profiler := worker.periodic_callbacks.pop("profile", None):
            profiler.stop()

    async def teardown(self, worker: Worker) -> None:
        forget(self.hidden)
        if self._steps:
            await asyncio.to_thread(self._steps.pipeline.close)

    def get_steps(self) -> TaskSteps:
        """Set the task up on first use. In `setup`, a late worker's error would reach nobody."""
        with _setup_lock:
            if self._steps is None:
                self._steps = TaskSteps(pipeline=self._make_pipeline())
            return self._steps

    def _make_pipeline(self) -> EvaluationPipeline:
        require_release(version(DISTRIBUTION), wanted=self._release)
        task: Task = replace(unpack(self._task), chosen_python=chosen_python())
        if missing := [path for path in task.in_place.values() if not path.exists()]:
            raise ConfigError(
                f"it has no {missing[0]}, which is too large to send", "put that at the same path"
            )
        remove_abandoned()
        toolchain = find_toolchain(task, self._ledger_folder)
        sandbox = asyncio.run(choose_sandbox(toolchain.readable)) if self._sandboxed else NO_SANDBOX
        return EvaluationPipeline(task, toolchain, sandbox)


@dataclass(frozen=True, kw_only=True)
class Job:
    """One job for a worker. It is one object, since Dask looks for its own keys in lists and dicts."""

    plugin_name: str
    work: PackedObject
    """A function of `TaskSteps`."""


@dataclass(frozen=True)
class UploadWanted:
    """What a job gives if the cluster lacks some of its contents, or of the task's."""

    hashes: Sequence[bytes]


def run_job(job: Job) -> object:
    """Do a job on the current worker."""
    worker = get_worker()
    try:
        plugin = worker.plugins.get(job.plugin_name)
        if not isinstance(plugin, TaskPlugin):
            raise ConfigError("it could not load the task", "install the same harness there")
        steps = plugin.get_steps()
        work: Callable[[TaskSteps], object] = unpack(job.work)
        return work(steps)
    except MissingContentsError as error:
        return UploadWanted(error.hashes)
    except ConfigError as error:
        raise ConfigError(f"the worker {worker.name}: {error.problem}", error.fix) from None


def find_sandbox() -> str:
    """The name of the sandbox that this worker would choose. Raises `ConfigError` if none works."""
    return asyncio.run(choose_sandbox(installed_software(sys.executable))).name


def require_release(release: str, *, wanted: str) -> None:
    if release != wanted:
        raise ConfigError(
            f"it has harness {release}, and this run has {wanted}", "install the same one there"
        )

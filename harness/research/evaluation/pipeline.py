"""Running one evaluation: a task's steps in order, each sandboxed in a clean copy of the task's files.

| Step | Runs on | Writes |
|---|---|---|
| inputs (optional) | The user's own files, hidden ones too | `$HARNESS_IN` |
| build | The candidate's files | `$HARNESS_OUT` |
| stages (optional), then score | The user's own files, hidden ones too | One line of JSON |

Only the build runs the candidate. The others are the trusted steps. A task with `[bench]` has that one step
in place of them all, and `repository_steps` runs it.

With `answer = "output"`, a program that has its output is scored with no build. `build` makes a new one.
"""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from harness.aio import uninterrupted
from harness.files import Files, write_files
from harness.ledger.outputs import code_of, output_of, with_output_folder
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.output_folder import read_output, require_plain_files
from harness.research.evaluation.repository_steps import RepositorySteps
from harness.research.evaluation.scorer_output import read_measurement
from harness.research.evaluation.seeds import fresh_seed
from harness.research.evaluation.step_output import facts_of, require_success
from harness.research.evaluation.step_retry import StepFailedError, run_with_retries
from harness.research.evaluation.step_trees import StepAccess, StepJob, StepRun, StepTrees, may_have_been_read
from harness.research.task.definition import Program, Task
from harness.research.task.file import CostlyStep, Step
from harness.research.task.toolchain import with_data_in_place
from harness.sandbox.execution import Finished
from harness.sandbox.sandbox import NO_SANDBOX, Sandbox
from harness.sandbox.scratch import remove, scratch_folder
from harness.text import format_score
from harness.workspace.check_result import SuiteResult
from harness.workspace.copy import Copy
from harness.workspace.toolchain import Toolchain
from harness.workspace.tree_pool import TreePool

SHORT_OF_THRESHOLD = "short of its threshold"
_BUILD_FILES = (
    "Makefile",
    "makefile",
    "GNUmakefile",
    "CMakeLists.txt",
    "meson.build",
    "Cargo.toml",
    "go.mod",
)


@dataclass(frozen=True)
class _Scratch:
    """The layout of one evaluation's temporary folder. Each step also has a subfolder, by its name."""

    root: Path

    @property
    def inputs(self) -> Path:
        return self.root / "in"

    @property
    def outputs(self) -> Path:
        return self.root / "out"

    @property
    def parent_output(self) -> Path:
        return self.root / "parent"

    @property
    def cases_file(self) -> Path:
        return self.root / "cases.json"

    @property
    def separate_program(self) -> Path:
        """Where the candidate is put for another tool's evaluator that wants it outside the task."""
        return self.root / "program"

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that every step gets."""
        return {"HARNESS_IN": str(self.inputs), "HARNESS_OUT": str(self.outputs)}


_ScoreOutput = Callable[[_Scratch, StepAccess], Awaitable[Measurement]]
"""Scores what the build wrote."""


class EvaluationPipeline:
    """Evaluates a task's programs on one machine: this one, or a cluster's worker.

    It keeps trees of the task's files on disk until it is closed.
    """

    def __init__(self, task: Task, toolchain: Toolchain, sandbox: Sandbox) -> None:
        self.task = task
        self.toolchain = toolchain
        self.sandbox = sandbox
        self._repository_steps = RepositorySteps(task, toolchain, sandbox)
        self._candidate_is_apart = bool(task.origin and task.origin.candidate_apart)
        trusted = Copy(
            {**task.public, **task.hidden}, with_data_in_place(task, toolchain), older=task.ignored
        )
        newer = task.public if self._candidate_is_apart else task.program
        self._trusted_trees = StepTrees(TreePool(trusted))
        older = {**task.public, **task.ignored}
        if task.keeps_output:  # roles read what this build writes, so it gets only what they may see
            older = {path: file for path, file in task.public.items() if not task.is_output(path)}
        self._build_trees = StepTrees(TreePool(Copy(newer, toolchain, older=older)))

    async def measure(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        if self.task.settings.bench:
            return await _measured(self._repository_steps.bench(self.task.changed_files(program), seed), seed)
        return await _measured(self._evaluate(program, cases, seed, self._score), seed)

    async def build(self, program: Program, cases: Sequence[str], seed: int) -> tuple[Measurement, Files]:
        output: Files = {}

        async def keep_and_score(scratch: _Scratch, access: StepAccess) -> Measurement:
            nonlocal output
            output = await asyncio.to_thread(read_output, scratch.outputs)
            # The scorer gets just what is stored, which has no modes and no empty folders.
            await uninterrupted(asyncio.to_thread(remove, scratch.outputs))
            await _write(scratch.outputs, output)
            return await self._score(scratch, access)

        evaluation = self._evaluate(program, cases, seed, keep_and_score, must_build=True)
        measurement = await _measured(evaluation, seed)
        return measurement, output

    async def measure_in_turn(
        self, programs: Sequence[Program], cases: Sequence[str], seed: int
    ) -> list[Measurement]:
        measurements = []
        for program in programs:
            measurements.append(await self.measure(program, cases, seed))
            if measurements[-1].outcome != "valid":
                break
        return measurements

    async def test(self, program: Program, original: SuiteResult | None = None) -> SuiteResult:
        return await self._repository_steps.test(self.task.changed_files(program))

    async def profile(self, program: Program) -> str:
        return await self._repository_steps.profile(self.task.changed_files(program))

    async def measure_costly(
        self,
        step: CostlyStep,
        program: Program,
        cases: Sequence[str],
        *,
        environment: Mapping[str, str],
        pay: Callable[[], Awaitable[None]],
    ) -> Measurement:
        """Evaluate a program with a costly step as its scorer. `pay` is called only once it has built."""

        async def score_output(scratch: _Scratch, access: StepAccess) -> Measurement:
            candidate_folder = scratch.root / "candidate"
            files = {**self.task.public, **self.task.ignored, **program}
            await _write(candidate_folder, with_output_folder(files))
            variables = {
                **access.variables,
                "HARNESS_CANDIDATE": str(candidate_folder),
                **_passed_variables(step, environment),
            }
            await pay()
            finished = await self._run_trusted(
                "costly",
                step,
                StepAccess(variables=variables, reads=[*access.reads, candidate_folder]),
                sandbox=self.sandbox if step.sandbox else NO_SANDBOX,
            )
            return read_measurement(finished.stdout)

        seed = fresh_seed()
        return await _measured(self._evaluate(program, cases, seed, score_output), seed)

    def close(self) -> None:
        """Remove the trees. The next evaluation, if any, writes them again."""
        self._repository_steps.close()
        self._trusted_trees.pool.close()
        self._build_trees.pool.close()

    async def _evaluate(
        self,
        program: Program,
        cases: Sequence[str],
        seed: int,
        score_output: _ScoreOutput,
        *,
        must_build: bool = False,
    ) -> Measurement:
        async with scratch_folder() as root:
            scratch = _Scratch(root)
            scratch.inputs.mkdir()
            scratch.outputs.mkdir()
            scratch.cases_file.write_text(json.dumps(cases))
            variables = {
                **scratch.variables,
                "HARNESS_SEED": str(seed),
                "HARNESS_CASES": str(scratch.cases_file),
            }
            reads = [scratch.cases_file, scratch.inputs, scratch.outputs]
            if self.task.settings.bench:  # which has no build, and has passed by the time of a costly step
                return await score_output(scratch, StepAccess(variables=variables, reads=reads))
            if not must_build and (output := output_of(program)):
                await _write(scratch.outputs, output)
                return await score_output(scratch, StepAccess(variables=variables, reads=reads))

            await self._write_inputs(scratch, variables)
            build = await run_with_retries(
                partial(self._build, scratch, program),
                written_folders=[scratch.separate_program, scratch.outputs],
            )
            await asyncio.to_thread(require_plain_files, scratch.outputs)

            variables["HARNESS_BUILD_SECONDS"] = f"{build.finished.seconds:.6f}"
            measurement = await score_output(scratch, StepAccess(variables=variables, reads=reads))
            return measurement.model_copy(update=facts_of(build, self.task))

    async def _write_inputs(self, scratch: _Scratch, variables: Mapping[str, str]) -> None:
        if step := self.task.settings.inputs:
            access = StepAccess(variables=variables, reads=[scratch.cases_file], writes=[scratch.inputs])
            run_step = partial(self._run_trusted, "inputs", step, access)
            await run_with_retries(run_step, written_folders=[scratch.inputs])

    async def _build(self, scratch: _Scratch, program: Program) -> StepRun:
        """Run the candidate."""
        changes = self.task.changed_files(code_of(program))
        if self._candidate_is_apart:
            run = await self._build_apart(scratch, changes)
        else:
            access = await self._access_of_build(scratch, program)
            step = self.task.settings.candidate_step
            job = StepJob(step=step, sandbox=self.sandbox, access=access, changes=changes)
            trees = self._build_trees
            run = await (trees.run_incrementally(job) if self._builds_incrementally else trees.run(job))
        require_success("build", run.finished, self.task)
        return run

    async def _access_of_build(self, scratch: _Scratch, program: Program) -> StepAccess:
        """If its output is the answer, a build also gets its parent's, and a seed that no scorer gets."""
        variables = scratch.variables
        reads = [scratch.inputs]
        if self.task.keeps_output:
            scratch.parent_output.mkdir(exist_ok=True)
            await _write(scratch.parent_output, output_of(program))
            variables |= {"HARNESS_PARENT": str(scratch.parent_output), "HARNESS_SEED": str(fresh_seed())}
            reads.append(scratch.parent_output)
        return StepAccess(variables=variables, reads=reads, writes=[scratch.outputs])

    async def _build_apart(self, scratch: _Scratch, changes: Files) -> StepRun:
        """Run another tool's evaluator among the user's own files, with the candidate in another folder."""
        folder = scratch.separate_program
        program = {**self.task.program, **changes}
        await _write(folder, program)
        variables = {**scratch.variables, "HARNESS_CANDIDATE": str(folder)}
        if not changes:
            variables["HARNESS_IS_ORIGINAL"] = "1"
        access = StepAccess(variables=variables, reads=[scratch.inputs], writes=[scratch.outputs, folder])
        step = self.task.settings.candidate_step
        run = await self._build_trees.run(StepJob(step=step, sandbox=self.sandbox, access=access))
        return replace(run, program_was_read=any(may_have_been_read(folder / name) for name in program))

    @cached_property
    def _builds_incrementally(self) -> bool:
        """Whether the task has a build tool, and no scorer that reads how long the build took.

        That one would find the user's own program, which has nothing left to build, faster than any other.
        """
        files = self.task.files
        if not any(os.path.basename(name) in _BUILD_FILES for name in files):
            return False
        texts = [self.task.settings.model_dump_json().encode(), *(file.content for file in files.values())]
        return not any(b"HARNESS_BUILD_SECONDS" in text for text in texts)

    async def _score(self, _scratch: _Scratch, access: StepAccess) -> Measurement:
        """Run the cheap stages, and then the scorer if the candidate meets every stage's threshold."""
        for number, stage in enumerate(self.task.settings.stages, 1):
            name = f"stage {number}"
            measurement = await self._run_scorer(name, stage, access)
            if measurement.score is None:
                return measurement
            if stage.threshold is not None and self.task.beats(stage.threshold, measurement.score):
                message = f"gave {format_score(measurement.score)}, {SHORT_OF_THRESHOLD}"
                raise StepFailedError(name, message, outcome="invalid")
        return await self._run_scorer("score", self.task.settings.scoring_step, access)

    async def _run_scorer(self, name: str, step: Step, access: StepAccess) -> Measurement:
        async def attempt() -> Measurement:
            finished = await self._run_trusted(name, step, access)
            measurement = read_measurement(finished.stdout)
            if measurement.outcome == "error":
                raise StepFailedError(name, f"gave no result: {measurement.feedback}")
            return measurement

        return await run_with_retries(attempt, written_folders=[])

    async def _run_trusted(
        self, name: str, step: Step, access: StepAccess, sandbox: Sandbox | None = None
    ) -> Finished:
        run = await self._trusted_trees.run(
            StepJob(step=step, sandbox=sandbox or self.sandbox, access=access)
        )
        require_success(name, run.finished, self.task)
        return run.finished


async def _measured(evaluation: Awaitable[Measurement], seed: int) -> Measurement:
    """Run an evaluation, and give its measurement the seed and the seconds."""
    started = time.monotonic()
    try:
        measurement = await evaluation
    except StepFailedError as error:
        measurement = error.as_measurement()
    return measurement.model_copy(update={"seed": seed, "seconds": time.monotonic() - started})


def _passed_variables(step: CostlyStep, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the user's environment variables that a costly step gets."""
    names = step.pass_env if step.sandbox else ["PATH", "HOME", *step.pass_env]
    return {name: environment[name] for name in names if name in environment}


async def _write(folder: Path, files: Files) -> None:
    await uninterrupted(asyncio.to_thread(write_files, folder, files))

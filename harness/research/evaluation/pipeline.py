"""Running one evaluation: a task's steps in order, each sandboxed in a fresh copy of the task's files.

| Step | Runs on | Writes |
|---|---|---|
| inputs (optional) | The user's own files, hidden ones too | `$HARNESS_IN` |
| build | The candidate's files | `$HARNESS_OUT` |
| stages (optional), then score | The user's own files, hidden ones too | One line of JSON |

Only the build runs the candidate. The others are the trusted steps.
"""

import asyncio
import json
import os
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.aio import uninterrupted
from harness.files import Files, write_files
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scorer_output import read_measurement
from harness.research.evaluation.step_retry import StepFailedError, run_with_retries
from harness.research.task.definition import Program, Task
from harness.research.task.file import CostlyStep, Step
from harness.sandbox.execution import Finished
from harness.sandbox.sandbox import NO_SANDBOX, Sandbox
from harness.sandbox.scratch import entries_under, scratch_folder
from harness.text import format_score
from harness.workspace.copy import Copy
from harness.workspace.redaction import without_ignored_lines
from harness.workspace.toolchain import Toolchain

_SEED_BITS = 31  # fits every library's seed
_TRY_OUT_SEEDS = 2**24
_SHOWN_OUTPUT_CHARACTERS = 2000


def fresh_seed() -> int:
    """A seed for a measurement that counts. No role has tried its work out on it."""
    return _TRY_OUT_SEEDS + secrets.randbelow(2**_SEED_BITS - _TRY_OUT_SEEDS)


def try_out_seed() -> int:
    """A seed for a role's own evaluation, which `fresh_seed` never gives."""
    return secrets.randbelow(_TRY_OUT_SEEDS)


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


@dataclass(frozen=True, kw_only=True)
class _StepAccess:
    """What a step gets besides its copy of the files."""

    variables: Mapping[str, str]
    reads: Sequence[Path]
    writes: Sequence[Path] = ()


@dataclass(frozen=True, kw_only=True)
class _BuildResult:
    seconds: float
    program_was_read: bool


_ScoreOutput = Callable[[_Scratch, _StepAccess], Awaitable[Measurement]]
"""Scores what the build wrote."""


@dataclass(frozen=True)
class EvaluationPipeline:
    """Evaluates a task's programs on one machine: this one, or a cluster's worker."""

    task: Task
    toolchain: Toolchain
    sandbox: Sandbox

    async def measure(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        """Evaluate a program once. `program` may leave out the files that are as the user wrote them."""
        return await self._evaluate(program, cases=cases, seed=seed, score_output=self._score)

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

        async def score_output(scratch: _Scratch, access: _StepAccess) -> Measurement:
            candidate_folder = scratch.root / "candidate"
            await _write(candidate_folder, {**self.task.public, **self.task.ignored, **program})
            variables = {
                **access.variables,
                "HARNESS_CANDIDATE": str(candidate_folder),
                **_passed_variables(step, environment),
            }
            await pay()
            finished = await self._run_step(
                step,
                place=scratch.root / "costly",
                copy=self._trusted_copy,
                access=_StepAccess(variables=variables, reads=[*access.reads, candidate_folder]),
                sandbox=self.sandbox if step.sandbox else NO_SANDBOX,
            )
            return read_measurement(finished.stdout)

        return await self._evaluate(program, cases=cases, seed=fresh_seed(), score_output=score_output)

    @property
    def _trusted_copy(self) -> Copy:
        return Copy({**self.task.public, **self.task.hidden}, self.toolchain, older=self.task.ignored)

    async def _evaluate(
        self, program: Program, *, cases: Sequence[str], seed: int, score_output: _ScoreOutput
    ) -> Measurement:
        started = time.monotonic()
        async with scratch_folder() as root:
            scratch = _Scratch(root)
            scratch.inputs.mkdir()
            scratch.outputs.mkdir()
            scratch.cases_file.write_text(json.dumps(cases))
            whole_program = {**self.task.program, **program}
            try:
                measurement = await self._run_steps(scratch, whole_program, seed, score_output)
            except StepFailedError as error:
                measurement = Measurement(
                    outcome=error.outcome, seed=seed, feedback=str(error), build_failed=error.in_build
                )
        return measurement.model_copy(update={"seed": seed, "seconds": time.monotonic() - started})

    async def _run_steps(
        self, scratch: _Scratch, program: Program, seed: int, score_output: _ScoreOutput
    ) -> Measurement:
        trusted_variables = {
            **scratch.variables,
            "HARNESS_SEED": str(seed),
            "HARNESS_CASES": str(scratch.cases_file),
        }
        await self._write_inputs(scratch, trusted_variables)

        build = await run_with_retries(
            partial(self._build, scratch, program),
            written_folders=[scratch.root / "build", scratch.separate_program, scratch.outputs],
        )
        await asyncio.to_thread(_require_plain_files, scratch.outputs)

        access = _StepAccess(
            variables={**trusted_variables, "HARNESS_BUILD_SECONDS": f"{build.seconds:.6f}"},
            reads=[scratch.cases_file, scratch.inputs, scratch.outputs],
        )
        measurement = await score_output(scratch, access)
        return measurement.model_copy(update={"program_was_read": build.program_was_read})

    async def _write_inputs(self, scratch: _Scratch, variables: Mapping[str, str]) -> None:
        step = self.task.settings.inputs
        if not step:
            return
        place = scratch.root / "inputs"
        access = _StepAccess(variables=variables, reads=[scratch.cases_file], writes=[scratch.inputs])
        await run_with_retries(
            partial(self._run_step, step, place=place, copy=self._trusted_copy, access=access),
            written_folders=[place, scratch.inputs],
        )

    async def _build(self, scratch: _Scratch, program: Program) -> _BuildResult:
        """Run the candidate."""
        task = self.task
        place = scratch.root / "build"
        variables = scratch.variables
        writes = [scratch.outputs]
        if task.origin and task.origin.candidate_apart:
            copy = Copy(task.public, self.toolchain, older=task.ignored)
            program_folder = scratch.separate_program
            await _write(program_folder, program)
            writes.append(program_folder)
            variables["HARNESS_CANDIDATE"] = str(program_folder)
            if program == task.program:
                variables["HARNESS_IS_ORIGINAL"] = "1"
        else:
            copy = Copy(program, self.toolchain, older={**task.public, **task.ignored})
            program_folder = copy.folder_in(place)

        access = _StepAccess(variables=variables, reads=[scratch.inputs], writes=writes)
        finished = await self._run_step(task.settings.candidate_step, place=place, copy=copy, access=access)
        was_read = any(_may_have_been_read(program_folder / name) for name in program)
        return _BuildResult(seconds=finished.seconds, program_was_read=was_read)

    async def _score(self, scratch: _Scratch, access: _StepAccess) -> Measurement:
        """Run the cheap stages, and then the scorer if the candidate meets every stage's threshold."""
        for number, stage in enumerate(self.task.settings.stages, 1):
            name = f"stage {number}"
            measurement = await self._run_scorer(stage, scratch.root / name, access)
            if measurement.score is None:
                return measurement
            if stage.threshold is not None and self.task.beats(stage.threshold, measurement.score):
                message = f"gave {format_score(measurement.score)}, short of its threshold"
                raise StepFailedError(name, message, outcome="invalid")
        return await self._run_scorer(self.task.settings.scoring_step, scratch.root / "score", access)

    async def _run_scorer(self, step: Step, place: Path, access: _StepAccess) -> Measurement:
        async def attempt() -> Measurement:
            finished = await self._run_step(step, place=place, copy=self._trusted_copy, access=access)
            measurement = read_measurement(finished.stdout)
            if measurement.outcome == "error":
                raise StepFailedError(place.name, f"gave no result: {measurement.feedback}")
            return measurement

        return await run_with_retries(attempt, written_folders=[place])

    async def _run_step(
        self, step: Step, *, place: Path, copy: Copy, access: _StepAccess, sandbox: Sandbox | None = None
    ) -> Finished:
        """Run a step's command in `copy`, laid out under `place`. The folder's name is the step's name."""
        executable, *arguments = step.command
        if executable == "python":
            executable = self.toolchain.python
        finished = await copy.run(
            place,
            [executable, *arguments],
            step.limits,
            sandbox or self.sandbox,
            variables=access.variables,
            reads=access.reads,
            writes=access.writes,
        )
        if finished.fault:
            tail = (finished.stderr or finished.stdout)[-_SHOWN_OUTPUT_CHARACTERS:]
            output = without_ignored_lines(tail, self.task.ignored).strip()
            raise StepFailedError(place.name, f"{finished.fault}: {output}" if output else finished.fault)
        return finished


def _passed_variables(step: CostlyStep, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the user's environment variables that a costly step gets."""
    names = step.pass_env if step.sandbox else ["PATH", "HOME", *step.pass_env]
    return {name: environment[name] for name in names if name in environment}


async def _write(folder: Path, files: Files) -> None:
    await uninterrupted(asyncio.to_thread(write_files, folder, files))


def _may_have_been_read(path: Path) -> bool:
    """Whether a file may have been opened since it was written.

    Linux notes a file's first reading in its access time, unless the disk is mounted with noatime.
    """
    try:
        status = path.lstat()
        if not hasattr(os, "ST_NOATIME") or os.statvfs(path.parent).f_flag & os.ST_NOATIME:
            return True
    except OSError:
        return True
    return status.st_atime_ns > status.st_mtime_ns


def _require_plain_files(outputs: Path) -> None:
    """Fail a build that left anything but files and folders.

    Through a link, the scorer would read its own hidden answers as the candidate's.
    """
    try:
        for entry in entries_under([outputs]):
            if not (entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)):
                raise StepFailedError("build", "left a link or a special file in $HARNESS_OUT")
    except OSError as error:
        raise StepFailedError("build", f"left $HARNESS_OUT unreadable: {error.strerror}") from error

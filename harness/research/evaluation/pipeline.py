"""Measuring a program: the inputs, build and score steps, each sandboxed in a fresh copy."""

import asyncio
import json
import os
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_incrementing

from harness.aio import uninterrupted
from harness.files import Files, write_files
from harness.research.evaluation.measurement import Measurement, read_measurement
from harness.research.task.file import CostlyStep, Step
from harness.research.task.model import Program, Task
from harness.sandbox.child import Finished
from harness.sandbox.sandbox import NO_SANDBOX, Sandbox
from harness.sandbox.scratch import entries_under, remove, scratch_folder
from harness.text import format_score
from harness.workspace.copy import Copy
from harness.workspace.redaction import without_ignored_lines
from harness.workspace.toolchain import Toolchain

_SEED_BITS = 31  # fits every library's seed
_SHOWN_OUTPUT = 2000
_TRIES_OF_A_STEP = 3
_KILLED_FROM_OUTSIDE = "exited with code 137"  # our own limits have other words

T = TypeVar("T")
_Scoring = Callable[[Path, Mapping[str, str], Sequence[Path]], Awaitable[Measurement]]
"""Is given the scratch folder, the variables and the paths to read."""


def fresh_seed() -> int:
    return secrets.randbits(_SEED_BITS)


class _StepFailedError(Exception):
    def __init__(self, step: str, message: str, outcome: Literal["invalid", "error"] = "error") -> None:
        super().__init__(f"the {step} step {message}")
        self.in_build = step == "build"
        self.outcome: Literal["invalid", "error"] = "invalid" if self.in_build else outcome
        self.is_a_verdict = self.in_build and not message.startswith(_KILLED_FROM_OUTSIDE)


@dataclass(frozen=True)
class EvaluationPipeline:
    """A task on one machine: this one, or a cluster's worker."""

    task: Task
    toolchain: Toolchain
    sandbox: Sandbox

    async def measure(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        """`program` may leave out the files that are as the user wrote them."""
        return await self._evaluate(program, cases, seed, self._score)

    async def measure_by(
        self, costly: CostlyStep, program: Program, cases: Sequence[str], pay: Callable[[], Awaitable[None]]
    ) -> Measurement:
        """With `costly` in the scorer's place. `pay` is called only once the candidate has been built."""

        async def score(scratch: Path, variables: Mapping[str, str], reads: Sequence[Path]) -> Measurement:
            candidate = scratch / "candidate"
            await _write(candidate, {**self.task.public, **self.task.ignored, **program})
            passed = [*(() if costly.sandbox else ("PATH", "HOME")), *costly.pass_env]
            variables = {**variables, "HARNESS_CANDIDATE": str(candidate)}
            variables |= {name: os.environ[name] for name in passed if name in os.environ}
            await pay()
            sandbox = self.sandbox if costly.sandbox else NO_SANDBOX
            done = await self._run(
                scratch / "costly", costly, self._originals, variables, [*reads, candidate], [], sandbox
            )
            return read_measurement(done.stdout, 0)

        return await self._evaluate(program, cases, fresh_seed(), score)

    @property
    def _originals(self) -> Copy:
        return Copy({**self.task.public, **self.task.hidden}, self.toolchain, older=self.task.ignored)

    async def _evaluate(
        self, program: Program, cases: Sequence[str], seed: int, score: _Scoring
    ) -> Measurement:
        started = time.monotonic()
        async with scratch_folder() as scratch:
            try:
                found = await self._run_steps(scratch, {**self.task.program, **program}, cases, seed, score)
            except _StepFailedError as failed:
                found = Measurement(
                    outcome=failed.outcome, seed=seed, feedback=str(failed), build_failed=failed.in_build
                )
        return found.model_copy(update={"seed": seed, "seconds": time.monotonic() - started})

    async def _run_steps(
        self, scratch: Path, program: Program, cases: Sequence[str], seed: int, score: _Scoring
    ) -> Measurement:
        given = scratch / "in"
        made = scratch / "out"
        listed = scratch / "cases.json"
        given.mkdir()
        made.mkdir()
        listed.write_text(json.dumps(cases))
        shared = {"HARNESS_IN": str(given), "HARNESS_OUT": str(made)}
        trusted = shared | {"HARNESS_SEED": str(seed), "HARNESS_CASES": str(listed)}
        if inputs := self.task.settings.inputs:
            await _retried(
                lambda: self._run(scratch / "inputs", inputs, self._originals, trusted, [listed], [given]),
                [scratch / "inputs", given],
            )
        built, was_read = await _retried(
            lambda: self._build(scratch, program, shared, given, made),
            [scratch / "build", scratch / "program", made],
        )
        await asyncio.to_thread(_check_output, made)
        trusted["HARNESS_BUILD_SECONDS"] = f"{built.seconds:.6f}"
        found = await score(scratch, trusted, [listed, given, made])
        return found.model_copy(update={"program_was_read": was_read})

    async def _build(
        self, scratch: Path, program: Program, variables: Mapping[str, str], given: Path, made: Path
    ) -> tuple[Finished, bool]:
        """Run the candidate. Also gives whether the step opened any of its files."""
        task = self.task
        place = scratch / "build"
        writes = [made]
        copy = Copy(program, self.toolchain, older={**task.public, **task.ignored})
        folder = copy.folder_in(place)
        if task.origin and task.origin.candidate_apart:
            copy = Copy(task.public, self.toolchain, older=task.ignored)
            await _write(folder := scratch / "program", program)
            writes.append(folder)
            variables = {**variables, "HARNESS_CANDIDATE": str(folder)}
            variables |= {"HARNESS_IS_ORIGINAL": "1"} if program == task.program else {}
        done = await self._run(place, task.settings.build, copy, variables, [given], writes)
        return done, any(_may_have_been_read(folder / name) for name in program)

    async def _score(self, scratch: Path, variables: Mapping[str, str], reads: Sequence[Path]) -> Measurement:
        async def run(name: str, step: Step) -> Measurement:
            async def once() -> Measurement:
                done = await self._run(scratch / name, step, self._originals, variables, reads, [])
                if (found := read_measurement(done.stdout, 0)).outcome == "error":
                    raise _StepFailedError(name, f"gave no result: {found.feedback}")
                return found

            return await _retried(once, [scratch / name])

        for number, stage in enumerate(self.task.settings.stages, 1):
            found = await run(f"stage {number}", stage)
            if found.score is None:
                return found
            if stage.threshold is not None and self.task.beats(stage.threshold, found.score):
                short = f"gave {format_score(found.score)}, short of its threshold"
                raise _StepFailedError(f"stage {number}", short, outcome="invalid")
        return await run("score", self.task.settings.score)

    async def _run(
        self,
        place: Path,
        step: Step,
        copy: Copy,
        variables: Mapping[str, str],
        reads: Sequence[Path],
        writes: Sequence[Path],
        sandbox: Sandbox | None = None,
    ) -> Finished:
        program, *arguments = step.command
        command = [self.toolchain.python if program == "python" else program, *arguments]
        done = await copy.run(
            place,
            command,
            step.limits,
            sandbox or self.sandbox,
            variables=variables,
            reads=reads,
            writes=writes,
        )
        if done.fault:
            said = without_ignored_lines(
                (done.stderr or done.stdout)[-_SHOWN_OUTPUT:], self.task.ignored
            ).strip()
            raise _StepFailedError(place.name, f"{done.fault}: {said}" if said else done.fault)
        return done


async def _retried(step: Callable[[], Awaitable[T]], written: Sequence[Path]) -> T:
    """Run one step, and again if its failure is no verdict, with the folders that it has `written` emptied.

    Earlier steps are not run again, or a candidate that now and then gives the scorer nonsense would pass.
    """

    async def attempt() -> T:
        try:
            return await step()
        except _StepFailedError as failed:
            for folder in () if failed.is_a_verdict else written:
                await uninterrupted(asyncio.to_thread(remove, folder))
                folder.mkdir()
            raise

    retrying = AsyncRetrying(
        retry=retry_if_exception(
            lambda error: isinstance(error, _StepFailedError) and not error.is_a_verdict
        ),
        stop=stop_after_attempt(_TRIES_OF_A_STEP),
        wait=wait_incrementing(start=0, increment=0.5),
        reraise=True,
    )
    return await retrying(attempt)


async def _write(folder: Path, files: Files) -> None:
    await uninterrupted(asyncio.to_thread(write_files, folder, files))


def _may_have_been_read(path: Path) -> bool:
    """Linux notes a file's first reading in its access time, unless the disk is mounted with noatime."""
    try:
        status = path.lstat()
        keeps_no_times = not hasattr(os, "ST_NOATIME") or os.statvfs(path.parent).f_flag & os.ST_NOATIME
    except OSError:
        return True
    return bool(keeps_no_times) or status.st_atime_ns > status.st_mtime_ns


def _check_output(folder: Path) -> None:
    """Through a link, the scorer would read its own hidden answers as the candidate's."""
    try:
        for entry in entries_under([folder]):
            if not (entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)):
                raise _StepFailedError("build", "left a link or a special file in $HARNESS_OUT")
    except OSError as error:
        raise _StepFailedError("build", f"left $HARNESS_OUT unreadable: {error.strerror}") from error

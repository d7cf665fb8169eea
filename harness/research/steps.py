"""Measuring a program: the inputs, build and score steps, each sandboxed in a fresh copy."""

import asyncio
import json
import os
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.files import File, write_files
from harness.process.child import Execution, Finished
from harness.process.sandbox import NO_SANDBOX, Sandbox
from harness.process.scratch import entries_under, scratch_folder
from harness.research.measurement import Measurement, read_measurement
from harness.research.task import Program, Task
from harness.research.task_file import CostlyStep, Step
from harness.research.toolchain import Toolchain
from harness.text import format_score
from harness.waiting import uninterrupted

_SEED_BITS = 31  # fits every library's seed
_SHOWN_OUTPUT = 2000

_Scoring = Callable[[Path, Mapping[str, str], Sequence[Path]], Awaitable[Finished]]
"""Is given the scratch folder, the variables and the paths to read."""


def fresh_seed() -> int:
    return secrets.randbits(_SEED_BITS)


class _StepFailedError(Exception):
    def __init__(self, step: str, message: str, outcome: Literal["invalid", "error"] = "error") -> None:
        super().__init__(f"the {step} step {message}")
        self.in_build = step == "build"
        self.outcome: Literal["invalid", "error"] = "invalid" if self.in_build else outcome


@dataclass(frozen=True)
class Steps:
    """A task on one machine: this one, or a cluster's worker."""

    task: Task
    toolchain: Toolchain
    sandbox: Sandbox

    async def measure(self, program: Program, cases: Sequence[str], seed: int) -> Measurement:
        return await self._evaluate(program, cases, seed, self._score)

    async def measure_by(
        self, costly: CostlyStep, program: Program, cases: Sequence[str], pay: Callable[[], Awaitable[None]]
    ) -> Measurement:
        """With `costly` in the scorer's place. `pay` is called only once the candidate has been built."""

        async def score(scratch: Path, variables: Mapping[str, str], reads: Sequence[Path]) -> Finished:
            candidate = scratch / "candidate"
            await uninterrupted(asyncio.to_thread(write_files, candidate, {**self.task.public, **program}))
            variables = {**variables, "HARNESS_CANDIDATE": str(candidate)}
            variables |= {name: os.environ[name] for name in costly.pass_env if name in os.environ}
            if not costly.sandbox:
                variables = {
                    name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ
                } | variables
            await pay()
            sandbox = self.sandbox if costly.sandbox else NO_SANDBOX
            return await self._run(
                scratch / "costly", costly, self._originals, variables, [*reads, candidate], [], sandbox
            )

        return await self._evaluate(program, cases, fresh_seed(), score)

    @property
    def _originals(self) -> Mapping[str, File]:
        return {**self.task.public, **self.task.hidden}

    async def _score(self, scratch: Path, variables: Mapping[str, str], reads: Sequence[Path]) -> Finished:
        for number, stage in enumerate(self.task.settings.stages, 1):
            done = await self._run(scratch / f"stage {number}", stage, self._originals, variables, reads, [])
            found = read_measurement(done.stdout, 0)
            if found.outcome == "error":
                raise _StepFailedError(f"stage {number}", f"gave no result: {found.feedback}")
            if found.score is None:
                return done
            if stage.threshold is not None and self.task.beats(stage.threshold, found.score):
                short = f"gave {format_score(found.score)}, short of its threshold"
                raise _StepFailedError(f"stage {number}", short, outcome="invalid")
        return await self._run(
            scratch / "score", self.task.settings.score, self._originals, variables, reads, []
        )

    async def _evaluate(
        self, program: Program, cases: Sequence[str], seed: int, score: _Scoring
    ) -> Measurement:
        async with scratch_folder() as scratch:
            try:
                return read_measurement(
                    (await self._run_steps(scratch, program, cases, seed, score)).stdout, seed
                )
            except _StepFailedError as failed:
                return Measurement(
                    outcome=failed.outcome, seed=seed, feedback=str(failed), build_failed=failed.in_build
                )

    async def _run_steps(
        self, scratch: Path, program: Program, cases: Sequence[str], seed: int, score: _Scoring
    ) -> Finished:
        task, given, made, listed = self.task, scratch / "in", scratch / "out", scratch / "cases.json"
        given.mkdir()
        made.mkdir()
        listed.write_text(json.dumps(cases))
        shared = {"HARNESS_IN": str(given), "HARNESS_OUT": str(made)}
        trusted = shared | {"HARNESS_SEED": str(seed), "HARNESS_CASES": str(listed)}
        if task.settings.inputs:
            await self._run(
                scratch / "inputs", task.settings.inputs, self._originals, trusted, [listed], [given]
            )
        files, writes = {**task.public, **program}, [made]
        if task.origin and task.origin.candidate_apart:
            files, apart = dict(task.public), scratch / "program"
            await uninterrupted(asyncio.to_thread(write_files, apart, {**task.program_in(files), **program}))
            writes.append(apart)
            shared["HARNESS_CANDIDATE"] = str(apart)
            if all(file == files.get(path) for path, file in program.items()):
                shared["HARNESS_IS_ORIGINAL"] = "1"
        built = await self._run(scratch / "build", task.settings.build, files, shared, [given], writes)
        await asyncio.to_thread(_check_output, made)
        return await score(
            scratch, trusted | {"HARNESS_BUILD_SECONDS": f"{built.seconds:.6f}"}, [listed, given, made]
        )

    async def _run(
        self,
        place: Path,
        step: Step,
        files: Mapping[str, File],
        variables: Mapping[str, str],
        reads: Sequence[Path],
        writes: Sequence[Path],
        sandbox: Sandbox | None = None,
    ) -> Finished:
        copy, home = place / "task", place / "home"
        copy.mkdir(parents=True)
        home.mkdir()
        await uninterrupted(asyncio.to_thread(write_files, copy, files))
        tools = self.toolchain
        environment = {**tools.environment, "HOME": str(home), **variables, "TMPDIR": str(home)}
        access = ([*tools.readable, *reads], [copy, home, *writes])
        done = await (sandbox or self.sandbox).run(
            Execution(
                tools.resolve(step.command), copy, environment, *access, step.limits, devices=tools.devices
            )
        )
        if done.fault:
            said = (done.stderr or done.stdout).replace(f"{copy}/", "")[-_SHOWN_OUTPUT:].strip()
            raise _StepFailedError(place.name, f"{done.fault}: {said}" if said else done.fault)
        return done


def _check_output(folder: Path) -> None:
    """Through a link, the scorer would read its own hidden answers as the candidate's."""
    try:
        for entry in entries_under([folder]):
            if not (entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)):
                raise _StepFailedError("build", "left a link or a special file in $HARNESS_OUT")
    except OSError as error:
        raise _StepFailedError("build", f"left $HARNESS_OUT unreadable: {error.strerror}") from error
